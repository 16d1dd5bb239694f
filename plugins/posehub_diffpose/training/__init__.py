"""Training code for `diffpose`. Run it with `python -m posehub_diffpose.train`."""
