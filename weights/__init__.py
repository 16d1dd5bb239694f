"""The bundled models: one directory each, laid out as a Hub repository."""
