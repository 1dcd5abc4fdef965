"""The corpus engine: models and rules choose the rows to keep, shard by shard."""

__all__: list[str] = []
