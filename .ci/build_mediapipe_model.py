"""Build a Pose Landmarker bundle without access to Google's download server: build_mediapipe_model.py WHEEL OUTPUT

WHEEL is that of mediapipe 0.10.21, the last to include the two networks of the "full" model. MediaPipe's current API
needs each network's input normalization as metadata, which this adds.
"""

import sys
import zipfile

import flatbuffers
import numpy as np
from mediapipe.tasks.metadata import metadata_schema_py_generated as metadata_schema
from mediapipe.tasks.metadata import schema_py_generated as model_schema

# By name in the bundle: the path in the wheel, and the mean and standard deviation of its input pixels.
NETWORKS = {
    "pose_detector.tflite": ("pose_detection/pose_detection.tflite", 127.5, 127.5),
    "pose_landmarks_detector.tflite": ("pose_landmark/pose_landmark_full.tflite", 0.0, 255.0),
}


def serialize(table, file_identifier: bytes) -> bytes:
    """Return the FlatBuffers object `table` as a file."""
    builder = flatbuffers.Builder()
    builder.Finish(table.Pack(builder), file_identifier)
    return bytes(builder.Output())


def add_normalization(network: bytes, mean: float, deviation: float) -> bytes:
    """Return the TFLite file `network` with metadata that gives its input's `mean` and standard `deviation`."""
    options = metadata_schema.NormalizationOptionsT(mean=[mean], std=[deviation])
    unit = metadata_schema.ProcessUnitT(metadata_schema.ProcessUnitOptions.NormalizationOptions, options)
    image = metadata_schema.ImagePropertiesT(colorSpace=metadata_schema.ColorSpaceType.RGB)
    content = metadata_schema.ContentT(metadata_schema.ContentProperties.ImageProperties, image)
    tensor = metadata_schema.TensorMetadataT(content=content, processUnits=[unit])
    metadata = metadata_schema.ModelMetadataT(
        subgraphMetadata=[metadata_schema.SubGraphMetadataT(inputTensorMetadata=[tensor])]
    )
    model = model_schema.ModelT.InitFromPackedBuf(network)
    model.metadata = [*(model.metadata or []), model_schema.MetadataT("TFLITE_METADATA", len(model.buffers))]
    model.buffers.append(model_schema.BufferT(np.frombuffer(serialize(metadata, b"M001"), np.uint8)))
    return serialize(model, b"TFL3")


if __name__ == "__main__":
    with zipfile.ZipFile(sys.argv[1]) as wheel, zipfile.ZipFile(sys.argv[2], "w") as bundle:
        for name, (path, *normalization) in NETWORKS.items():
            network = add_normalization(wheel.read(f"mediapipe/modules/{path}"), *normalization)
            bundle.writestr(zipfile.ZipInfo(name), network)
