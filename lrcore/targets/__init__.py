"""What is predicted: the task, its labels and their checks."""

__all__: list[str] = []
