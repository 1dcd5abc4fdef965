"""Where bytes are kept: disks and URLs, compression, and outputs that appear whole."""

__all__: list[str] = []
