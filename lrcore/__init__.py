"""Fast logistic regression on sparse text features.

The public names are those in `__all__` here and in `lrcore.pure`, `lrcore.sklearn` and
`lrcore.dask`. Every other module is private.
"""

from lrcore import pure
from lrcore.data.dataset import Dataset
from lrcore.data.read import read
from lrcore.data.text import TextFeatures
from lrcore.errors import ConvergenceWarning, DataWarning, Error, InputError, UsageError
from lrcore.estimator import LogisticRegression, load
from lrcore.validation import cross_validate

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
