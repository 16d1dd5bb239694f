import threading
import time

import pytest
import torch

import posehub
from posehub import devices, testing
from posehub.methods import validation


@pytest.fixture(autouse=True)
def clear_device_caches():
    yield
    devices._get_cpu_quota.cache_clear()
    devices.choose_device.cache_clear()


@pytest.mark.parametrize(
    ("variable", "files", "expected"),
    [
        ("2", {}, 2),
        ("", {"cpu.max": "350000 100000"}, 4),
        ("", {"cpu.max": "max 100000"}, 64),
        ("", {"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ("", {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
    ],
)
def test_core_count_respects_cpu_quota(monkeypatch, tmp_path, variable, files, expected):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setenv("CPU_CORES", variable)
    monkeypatch.setattr(devices, "CGROUP", tmp_path)
    monkeypatch.setattr(devices.os, "sched_getaffinity", lambda _: range(64), raising=False)
    devices._get_cpu_quota.cache_clear()
    assert devices.cores() == expected


@pytest.mark.skipif(
    torch.cuda.is_available() or torch.backends.mps.is_available(), reason="needs a machine without a GPU"
)
def test_listed_but_unusable_gpu_is_skipped(monkeypatch):
    monkeypatch.setattr(devices, "_may_have_gpu", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    devices.choose_device.cache_clear()
    assert devices.choose_device() == "cpu"
    with pytest.raises(posehub.InputError, match="cannot run"):
        devices.choose_device("cuda")


def test_mps_calls_are_serialized():
    active, concurrency = [], []

    class RecordingLifter(posehub.Lifter):
        name, device = "recording", "mps"

        def lift(self, people, hypotheses=None):
            active.append(1)
            time.sleep(0.02)
            concurrency.append(len(active))
            active.pop()
            return testing.sample_people()[1]

    threads = [
        threading.Thread(target=validation.lift, args=(RecordingLifter(), testing.sample_people()[0])) for _ in range(4)
    ]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert concurrency == [1] * 4
