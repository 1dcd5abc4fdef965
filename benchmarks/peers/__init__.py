"""The other tools, each run as its users would run it."""
