"""Batch and streaming scoring."""

__all__: list[str] = []
