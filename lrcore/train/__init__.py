"""From a Dataset to a Model: learners, searches and thresholds."""

__all__: list[str] = []
