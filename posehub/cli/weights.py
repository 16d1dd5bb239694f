"""`posehub weights`."""

from pathlib import Path

import click

from posehub.methods import registry


@click.group()
def weights() -> None:
    """Publish weights on the Hugging Face Hub."""


@weights.command()
@click.argument("source")
@click.argument("repository")
@click.option("--public", is_flag=True, help="Make a new repository public; by default it is private.")
def push(source: str, repository: str, public: bool) -> None:
    """Upload SOURCE, a weights directory or a method's name, with its card to REPOSITORY (org/repo)."""
    from posehub import weights as loader

    directory = Path(source).expanduser()
    defaults = [
        methods[source].default_weights for methods in registry.get_registry().methods.values() if source in methods
    ]
    if not (directory / loader.CONFIG).exists() and defaults and isinstance(defaults[0], Path):
        directory = defaults[0]
    click.echo(loader.push(directory, repository, private=not public))
