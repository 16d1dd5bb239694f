"""The training command: python -m posehub_blend.train DATA --out DIRECTORY"""

from posehub_blend.training.command import main

if __name__ == "__main__":
    main()
