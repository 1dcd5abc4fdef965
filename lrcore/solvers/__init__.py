"""The losses, and the methods that minimise them."""

__all__: list[str] = []
