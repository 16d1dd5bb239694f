import os
import subprocess
import sys

APP_SCRIPT = """
import sys
from posehub_demo.sessions.temp_directory import get_temp_directory
(directory := get_temp_directory() / "uploads").mkdir()
(directory / "secret.jpg").touch()
print(directory, flush=True)
sys.stdin.read()
"""


def test_startup_deletes_files_of_killed_apps_but_not_of_running_ones(tmp_path):
    def start_app():
        env = os.environ | {"GRADIO_TEMP_DIR": str(tmp_path)}
        app = subprocess.Popen(
            [sys.executable, "-c", APP_SCRIPT], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env
        )
        return app, app.stdout.readline().strip()

    (killed, abandoned), (running, in_use) = start_app(), start_app()
    with killed, running:
        killed.kill()
        killed.wait()
        assert os.listdir(abandoned) == [b"secret.jpg"]
        with start_app()[0]:
            assert not os.path.exists(abandoned) and os.listdir(in_use) == [b"secret.jpg"]
    assert not list(tmp_path.iterdir())
