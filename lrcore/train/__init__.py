"""The objective, the solvers and the record of a fitted model."""

__all__: list[str] = []
