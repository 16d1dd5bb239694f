"""Training code for `poem`. Run it with `python -m posehub_poem.train`."""
