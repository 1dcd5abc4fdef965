"""Training, cross-validation and scoring on the current `distributed.Client`'s cluster."""

try:
    import distributed as _  # noqa: F401
except ImportError as error:
    raise ImportError('lrcore.dask needs Dask: pip install "lrcore[dask]"') from error

from lrcore.dask.collections import predict, predict_proba
from lrcore.dask.dataset import Dataset
from lrcore.dask.filtering import curate, filter
from lrcore.dask.reading import read
from lrcore.dask.scoring import score_file
from lrcore.dask.validation import cross_validate, fit

__all__ = [
    "Dataset",
    "cross_validate",
    "curate",
    "filter",
    "fit",
    "predict",
    "predict_proba",
    "read",
    "score_file",
]
