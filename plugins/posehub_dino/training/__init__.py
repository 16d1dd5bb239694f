"""Training the `dino` detector on rendered people and real photos."""
