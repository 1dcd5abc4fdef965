"""Folds, metrics and the threshold sweep."""

__all__: list[str] = []
