"""Compare the order of methods on synthetic and real cameras: python benchmarks/rank_agreement.py DATA/cameras"""

from pathlib import Path

import click
from scipy import stats

import posehub
from posehub.evaluation.benchmark import build_leaderboard, load_builtin_runs


@click.command()
@click.argument("gallery", type=click.Path(exists=True, path_type=Path))
def main(gallery: Path) -> None:
    rows = build_leaderboard(load_builtin_runs()).rows
    pairs = [(row.methods["lifter"]["name"], row.methods["matcher"]["name"]) for row in rows]
    synthetic, real = [row.scores["cameras.hit1"].value for row in rows], []
    print(f"{'Hit@1 across cameras':24}{'synthetic':>10}{'real':>10}")
    for value, result in zip(synthetic, posehub.evaluate_cameras(gallery, pairs)):
        real.append(result.as_dict()["hit1"])
        print(f"{result.title:24}{value:10.1%}{real[-1]:10.1%}", flush=True)
    print(f"Spearman's rho: {stats.spearmanr(synthetic, real).statistic:.2f}")
    print(f"Kendall's tau: {stats.kendalltau(synthetic, real).statistic:.2f}")


if __name__ == "__main__":
    main()
