"""Rewrite the shipped benchmark results and the README's table: python benchmarks/builtin_results.py

Run it after any change to a built-in method's results. Use an idle machine, since it records times.
"""

import re
from pathlib import Path

import click

from posehub import InputError
from posehub.evaluation.benchmark import Benchmark, build_leaderboard, load_builtin_runs, save_runs
from posehub.evaluation.benchmark.runs import BUILTIN_RESULTS
from posehub.files import atomic_write
from posehub.gallery import TqdmProgress

README = Path(__file__).parents[1] / "README.md"
TABLE = re.compile(r"(?<=<!-- leaderboard -->\n).*?(?=<!-- /leaderboard -->)", re.DOTALL)
# The default, then the study's four.
README_PAIRS = [
    ("mdn", "blend"),
    ("none", "poem"),
    ("diffpose", "poem"),
    ("diffpose", "interjoint"),
    ("diffpose", "icp"),
]
# With these, each lifter appears with `blend`, and each matcher appears once.
OTHER_PAIRS = [("diffpose", "blend"), ("direct", "blend"), ("mdn", "procrustes")]


def render_readme_table() -> str:
    """Return the Markdown table of the shipped results for `README_PAIRS`."""
    titles = [" + ".join(pair) for pair in README_PAIRS]
    return build_leaderboard([run for run in load_builtin_runs() if run.title in titles]).to_markdown()


@click.command()
@click.option("--readme-only", is_flag=True, help="Only rewrite the README's table, from the shipped results.")
def main(readme_only: bool) -> None:
    if not readme_only:
        benchmark, runs = Benchmark(progress=TqdmProgress()), []
        for lifter, matcher in sorted(README_PAIRS + OTHER_PAIRS, reverse=True):  # runs of one lifter share its poses
            try:
                runs.append(benchmark.run(None, lifter, matcher, device="cpu"))
            except InputError as error:  # `direct`, if the detector's weights give no 3D
                click.echo(f"Skipped {lifter} + {matcher}: {error}", err=True)
        save_runs(runs, BUILTIN_RESULTS)
    with atomic_write(README) as temporary:
        temporary.write_text(TABLE.sub(lambda _: render_readme_table(), README.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    main()
