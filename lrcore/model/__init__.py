"""The fitted model, and the files that hold it."""

__all__: list[str] = []
