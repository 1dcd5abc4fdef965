"""Fast logistic regression on sparse text features.

The public names are those in `__all__` here and in `lrcore.pure`, `lrcore.sklearn` and
`lrcore.dask`. Every other module is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lrcore import _old_pickles

__version__ = "0.2.0"

__all__ = [
    "ConvergenceWarning",
    "DataWarning",
    "Dataset",
    "Error",
    "InputError",
    "LogisticRegression",
    "Regression",
    "TextFeatures",
    "UsageError",
    "cross_validate",
    "curate",
    "load",
    "pure",
    "read",
    "review",
]

# A name is imported when it is first used, so that a program pays only for what it needs.
_HOMES = {
    "ConvergenceWarning": "core.errors",
    "DataWarning": "core.errors",
    "Dataset": "data.dataset",
    "Error": "core.errors",
    "InputError": "core.errors",
    "LogisticRegression": "api.estimator",
    "Regression": "api.regression",
    "TextFeatures": "schema.text",
    "UsageError": "core.errors",
    "_unpickle": "core.pickling",
    "cross_validate": "api.validation",
    "curate": "api.curation",
    "load": "api.estimator",
    "read": "data.reading",
    "review": "api.review",
}

if TYPE_CHECKING:
    from lrcore import pure
    from lrcore.api.curation import curate
    from lrcore.api.estimator import LogisticRegression, load
    from lrcore.api.regression import Regression
    from lrcore.api.review import review
    from lrcore.api.validation import cross_validate
    from lrcore.core.errors import ConvergenceWarning, DataWarning, Error, InputError, UsageError
    from lrcore.data.dataset import Dataset
    from lrcore.data.reading import read
    from lrcore.schema.text import TextFeatures
else:

    def __getattr__(name: str) -> Any:
        if name == "pure":
            return import_module("lrcore.pure")
        if name not in _HOMES:
            raise AttributeError(f"module 'lrcore' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"lrcore.{_HOMES[name]}"), name)
        return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


_old_pickles.install()
