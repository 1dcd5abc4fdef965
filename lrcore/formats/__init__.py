"""The file formats, one a module, and the choice between them."""

__all__: list[str] = []
