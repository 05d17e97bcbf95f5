"""``python -m trackdown``."""

from trackdown.cli import main

if __name__ == "__main__":
    main()
