"""The training command: python -m posehub_poem.train DATA --out DIRECTORY"""

from posehub_poem.training.command import main

if __name__ == "__main__":
    main()
