"""What every other folder builds on: errors, threads, matrices, cells, names and shards."""

__all__: list[str] = []
