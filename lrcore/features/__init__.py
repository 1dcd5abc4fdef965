"""From raw text or named values to the columns of a matrix."""

__all__: list[str] = []
