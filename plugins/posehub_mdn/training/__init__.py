"""Training code for `mdn`. Run it with `python -m posehub_mdn.train`."""
