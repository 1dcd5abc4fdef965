"""What the commands that write a model have in common."""

from lrcore.api.base import Estimator, state_of
from lrcore.cli.printing import tell
from lrcore.core.errors import UsageError
from lrcore.core.sizes import size_text
from lrcore.model.file import check_replaceable, file_size
from lrcore.storage.place import Place

__all__ = ["check_model_output", "tell_saved"]


def check_model_output(output: str) -> None:
    if output == "-":
        raise UsageError("a model cannot go to stdout; give -o the name of a file")
    check_replaceable(output)


def tell_saved(fitted: Estimator, output: str) -> int:
    """Say where the model is, and return its size."""
    size = file.size if (file := Place.of(output).stored()) else file_size(state_of(fitted).model)
    tell(f"wrote {output} ({size_text(size)})")
    return size
