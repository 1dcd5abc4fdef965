"""`python -m lrcore` is the `lrcore` command."""

from lrcore.cli import main

__all__: list[str] = []

if __name__ == "__main__":
    main()
