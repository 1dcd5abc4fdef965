"""The input formats, one a file, and the choice between them."""

__all__: list[str] = []
