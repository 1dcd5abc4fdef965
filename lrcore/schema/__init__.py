"""From cells of text, categories and numbers to the columns of a matrix."""

__all__: list[str] = []
