"""Files and frames into a Dataset, and rows back out to files."""

__all__: list[str] = []
