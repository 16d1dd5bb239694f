from click.testing import CliRunner

from posehub.retrieval import gravity
from posehub.training.pitch import main
from posehub.weights import Weights


def test_pitch_training_writes_weights_like_the_bundled_ones(training_data_directory, tmp_path):
    result = CliRunner().invoke(
        main, [str(training_data_directory), "--out", str(tmp_path), "--steps", "2"], catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    trained, bundled = Weights.find(tmp_path).arrays(), gravity.load_pitch_weights().arrays()
    assert {name: array.shape for name, array in trained.items()} == {
        name: array.shape for name, array in bundled.items()
    }
