"""Which rows train and which test."""

__all__: list[str] = []
