"""Keeping the rows of a corpus that score well, shard by shard."""

__all__: list[str] = []
