"""Fast logistic regression on sparse text features.

The public names are those in `__all__` here and in `lrcore.pure`, `lrcore.sklearn` and
`lrcore.dask`. Every other module is private.
"""

from lrcore import _old_pickles, pure
from lrcore.api.estimator import LogisticRegression, load
from lrcore.api.validation import cross_validate
from lrcore.core.errors import ConvergenceWarning, DataWarning, Error, InputError, UsageError
from lrcore.features.text import TextFeatures
from lrcore.io.dataset import Dataset
from lrcore.io.read import read

_old_pickles.install()

__version__ = "0.1.0"

__all__ = [
    "ConvergenceWarning",
    "DataWarning",
    "Dataset",
    "Error",
    "InputError",
    "LogisticRegression",
    "TextFeatures",
    "UsageError",
    "cross_validate",
    "load",
    "pure",
    "read",
]
