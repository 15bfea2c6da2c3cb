"""`python -m drlrun`."""

from drlrun.cli.main import console

if __name__ == "__main__":
    console()
