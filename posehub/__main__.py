"""`python -m posehub` is the `posehub` command."""

from posehub.cli import main

main(prog_name="posehub")
