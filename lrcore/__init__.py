"""Fast logistic regression on sparse text features."""

__all__: list[str] = []
