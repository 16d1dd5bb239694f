import numpy as np
from hypothesis import given

from posehub.storage import records
from samples import make_random_keypoints, seeds


@given(seeds)
def test_a_record_round_trips_within_its_quantization(seed):
    person = make_random_keypoints(seed)
    unpacked = records.unpack([records.pack(person)])
    assert unpacked.arrays().keys() == person.arrays().keys()
    for name, array in person.arrays().items():
        tolerance = {"samples": 0.6, "features": 0.03, "sharpness": 1e-3}.get(name, 0)
        np.testing.assert_allclose(getattr(unpacked, name), array, rtol=0, atol=tolerance)
