"""Opt-outs from the telemetry of PoseHub's dependencies."""

import os

# ONNX Runtime creates a device id and starts its uploader when it is imported, and reads its variable only then.
# huggingface_hub reports the installed libraries and the calling tool with each request, and hf_xet its transfers.
OPT_OUT_VARIABLES = ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY")


def disable_telemetry() -> None:
    """Set each of OPT_OUT_VARIABLES to 1, for this process and its children, unless the user has set it."""
    for name in OPT_OUT_VARIABLES:
        os.environ[name] = os.environ.get(name) or "1"
