"""Text writers, the model file, plots and the report."""

__all__: list[str] = []
