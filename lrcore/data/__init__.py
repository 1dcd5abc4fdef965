"""Matrices, vocabularies, text features and the readers that make a Dataset."""

__all__: list[str] = []
