"""The estimator and cross-validation, as users call them."""

__all__: list[str] = []
