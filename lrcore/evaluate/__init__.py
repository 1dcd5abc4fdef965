"""How good predictions are: metrics, the threshold sweep, plots and result files."""

__all__: list[str] = []
