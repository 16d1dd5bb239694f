"""Running the app: on this machine, and as a Hugging Face Space."""
