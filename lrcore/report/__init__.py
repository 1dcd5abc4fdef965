"""The results of an evaluation: records, plots, the page and the folder."""

__all__: list[str] = []
