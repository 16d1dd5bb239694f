"""The training command: python -m posehub_mdn.train DATA --out DIRECTORY"""

from posehub_mdn.training.command import main

if __name__ == "__main__":
    main()
