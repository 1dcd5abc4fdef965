"""What every other folder builds on: errors, threads, matrices, names, tasks and shards."""

__all__: list[str] = []
