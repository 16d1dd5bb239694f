"""The training command: python -m posehub_dino.train DATA --out DIRECTORY"""

from posehub_dino.training.command import main

if __name__ == "__main__":
    main()
