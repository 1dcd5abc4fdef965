"""Rows from files or memory into a Dataset, and which of them train and which test."""

__all__: list[str] = []
