"""The main jobs, watched with strace, since native code can open sockets and files that Python never sees.

They run in a network namespace that has only loopback, so that a failure sends nothing anywhere.
"""

import ipaddress
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from huggingface_hub import constants

import posehub
import video_fixtures

ISOLATE = ["unshare", "--net", "--map-root-user"]
ENABLE_LOOPBACK = (  # SIOCSIFFLAGS with IFF_UP, then the command
    "import fcntl, os, socket, struct, sys; fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sh22x', b'lo', 1));"
    "os.execvp(sys.argv[1], sys.argv[1:])"
)
SYSTEM_CALLS = "connect,bind,sendto,sendmsg,sendmmsg,?open,openat,?creat,?mkdir,mkdirat"
JOBS = """
import posehub
from posehub.cli import main

def run(*arguments):
    main(arguments, standalone_mode=False)

posehub.detect("photos/hip/601.jpg")
run("index", "photos", "-o", "g.posehub")
run("search", "photos/hip/601.jpg", "--gallery", "g.posehub", "--sheet", "sheet.png", "--lifter", "diffpose")
run("compare", "photos/hip/601.jpg", "photos/raised/1.jpg", "--overlay", "overlay.png")
run("evaluate", "g.posehub", "--lifter", "mdn", "--matcher", "blend")
run("publish", "g.posehub", "-o", "public.posehub")

from gradio_client import Client, handle_file
from posehub_demo.context import AppContext
from posehub_demo.hosting import server

galleries = {"g": posehub.open_gallery("g.posehub")}
context = AppContext(galleries, posehub.detector(), posehub.lifter(), posehub.matcher())
page, address = server.launch(context)
client = Client(address, verbose=False, analytics_enabled=False, httpx_kwargs={"timeout": 120})
assert client.predict(handle_file("photos/hip/601.jpg"), api_name="/search")["matches"][0]["photo"] == "601.jpg"
client.close()
page.close()
"""


@dataclass
class Trace:
    """What a process and its children did, beyond what PoseHub may."""

    addresses: set[str]
    written_paths: set[str]


def find_external_addresses(log):
    """The addresses in an strace `log` that are not loopback, or are a name server's."""
    pattern = r'sin6?_port=htons\((\d+)\).*?(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"'
    endpoints = {(ipaddress.ip_address(host.removeprefix("::ffff:")), port) for port, host in re.findall(pattern, log)}
    return {f"{host} port {port}" for host, port in endpoints if not host.is_loopback or port == "53"}


def find_written_paths(log):
    """The absolute paths that an strace `log` creates or opens for writing."""
    calls = re.findall(r'(mkdir|creat|open)(?:at)?\((?:[^,"]*, )?"(/[^"]*)"(.*)', log)
    return {path for call, path, rest in calls if call != "open" or re.search("O_WRONLY|O_RDWR|O_CREAT", rest)}


@pytest.fixture
def trace_python(tmp_path, shared_photo_directory, cache_directory):
    """Runs Python code with default settings and an empty home directory, and returns its Trace."""
    if not (shutil.which("strace") and shutil.which("unshare")) or subprocess.run([*ISOLATE, "true"]).returncode:
        pytest.skip("needs strace, and permission to create a network namespace")
    posehub.open_gallery(shared_photo_directory).prepare()  # downloads the backbone, and converts the networks
    shutil.copytree(shared_photo_directory, tmp_path / "work" / "photos")
    (tmp_path / "home").mkdir()
    # Ray's socket paths must be short. Other variables are left out: ONNX Runtime is silent when it detects CI.
    temporary = Path(subprocess.check_output(["mktemp", "-d", "/tmp/posehub-XXXX"], text=True).strip())
    variables = {
        "PATH": os.environ["PATH"],
        "HOME": tmp_path / "home",
        "TMPDIR": temporary,
        "POSEHUB_CACHE": cache_directory,
    }
    variables["HF_HUB_CACHE"] = constants.HF_HUB_CACHE
    variables["RAY_raylet_start_wait_time_s"] = "300"  # for a busy machine
    allowed = [tmp_path / "work", temporary, cache_directory, "/dev", "/proc"]

    def is_allowed(path):
        if path.endswith("gradio/hash_seed.txt"):  # a random seed, written into the installation at its first launch
            return True
        return "__pycache__" in path or any(Path(path).is_relative_to(directory) for directory in allowed)

    def run(code):
        strace = ["strace", "-fqq", "--seccomp-bpf", "-s0", f"-etrace={SYSTEM_CALLS}", "-o", tmp_path / "log"]
        command = [*ISOLATE, sys.executable, "-c", ENABLE_LOOPBACK, *strace, sys.executable, "-c", code]
        result = subprocess.run(command, cwd=tmp_path / "work", env=variables, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        log = (tmp_path / "log").read_text(errors="replace")
        paths = {path for path in find_written_paths(log) if not is_allowed(path)}
        paths |= {str(path) for root in (temporary, tmp_path / "home") for path in root.rglob("*") if path.is_file()}
        return Trace(find_external_addresses(log), paths)

    yield run
    shutil.rmtree(temporary)


def test_library_command_and_app_stay_on_loopback_and_in_the_cache(trace_python, tmp_path):
    video_fixtures.write_dance_video(tmp_path / "work" / "photos" / "dance.mp4", seconds=1)
    assert trace_python(JOBS) == Trace(set(), set())


def test_local_ray_cluster_stays_on_loopback_and_in_the_cache(trace_python):
    pytest.importorskip("ray.data", reason="needs the extra `ray`")
    code = "import posehub; assert len(posehub.open_gallery('photos', 'g.posehub', ray='local')) == 12"
    assert trace_python(code) == Trace(set(), set())


def test_host_that_imported_onnxruntime_first_reports_none_of_posehubs_sessions(trace_python):
    """The host's own import starts the telemetry, which also shows that the trace sees native code."""
    trace = trace_python("import onnxruntime, posehub; posehub.detect('photos/hip/601.jpg')")
    [queue] = (Path(path) for path in trace.written_paths if path.endswith("onnxruntime.db"))
    assert b"ProcessInfo" in queue.read_bytes() and b"SessionCreation" not in queue.read_bytes()


def test_trace_parser_finds_external_addresses():
    log = """
    7 connect(3, {sa_family=AF_INET, sin_port=htons(443), sin_addr=inet_addr("192.0.2.1")}, 16) = -1 ENETUNREACH
    7 connect(3, {sa_family=AF_INET, sin_port=htons(53), sin_addr=inet_addr("127.0.0.53")}, 16) = 0
    7 connect(3, {sa_family=AF_INET, sin_port=htons(7860), sin_addr=inet_addr("127.0.0.1")}, 16) = 0
    7 bind(4, {sa_family=AF_INET6, sin6_port=htons(80), sin6_flowinfo=htonl(0), inet_pton(AF_INET6, "::", &sin6_addr)
    """
    assert find_external_addresses(log) == {"192.0.2.1 port 443", "127.0.0.53 port 53", ":: port 80"}
