"""The training command: python -m posehub_diffpose.train DATA --out DIRECTORY"""

from posehub_diffpose.training.command import main

if __name__ == "__main__":
    main()
