"""The `posehub` command. Results go to standard output; progress and messages go to standard error."""

import warnings
from typing import Any

import click

from posehub.cli import (
    analyze,
    benchmark,
    cluster,
    compare,
    convert_dataset,
    describe,
    estimate,
    evaluate,
    export,
    index,
    leaderboard,
    plugins,
    publish,
    search,
    serve,
    space,
    weights,
)
from posehub.cli.output import escape_control_characters
from posehub.devices import redirect_matplotlib_cache
from posehub.errors import PoseHubError


class _Group(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except BrokenPipeError:
            raise  # click ends quietly
        except (PoseHubError, OSError) as error:
            raise click.ClickException(escape_control_characters(error)) from error


@click.group(cls=_Group, context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
@click.version_option(package_name="posehub")
def main() -> None:
    """Show it a photo, and it finds people in the same 3D pose."""
    redirect_matplotlib_cache()
    warnings.filterwarnings("ignore", category=UserWarning, module="PIL.TiffImagePlugin")  # about corrupt EXIF


main.add_command(search.search)
main.add_command(describe.describe)
main.add_command(cluster.cluster)
main.add_command(compare.compare)
main.add_command(analyze.analyze)
main.add_command(estimate.estimate)
main.add_command(export.export)
main.add_command(index.index)
main.add_command(publish.publish)
main.add_command(evaluate.evaluate)
main.add_command(benchmark.benchmark)
main.add_command(leaderboard.leaderboard)
main.add_command(convert_dataset.convert_dataset)
main.add_command(serve.serve)
main.add_command(space.space)
main.add_command(plugins.plugins)
main.add_command(weights.weights)
