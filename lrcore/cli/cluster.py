"""What the commands do under `--scheduler`. Dask is imported only then."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from lrcore import __version__
from lrcore.api.base import Estimator, state_of
from lrcore.cli.options import Values
from lrcore.cli.printing import class_counts, tell
from lrcore.core.errors import UsageError
from lrcore.data.reading import Reading

__all__ = [
    "cluster_data",
    "connected",
]

_CONNECT_SECONDS, _SENDING_SECONDS = 10, 0.001


@contextmanager
def cluster_data(
    address: str, model: Estimator, paths: Sequence[str], keywords: Values
) -> Iterator[tuple[Any, Any]]:
    """Yield `lrcore.dask`, and the rows that its workers have read. Say what they are."""
    from lrcore.train.recipe import counts_words  # scoring has no need of it

    with connected(address) as dask:
        dask.validation.require_supported(model)
        state = state_of(model)
        presence = not counts_words(state.settings, state.init)
        data = dask.reading.dataset(Reading(paths, **keywords), presence)
        tell(class_counts(data.rows.task, data.class_counts, len(data)))
        yield dask, data


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Yield `lrcore.dask` with the cluster at `address` current, or say why it cannot be used."""
    try:
        from distributed import CancelledError, Client, KilledWorker
    except ImportError:
        raise UsageError('--scheduler needs Dask: pip install "lrcore[dask]"') from None
    # Dask logs a traceback for each lost connection. The failures that matter are raised.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError):
        raise UsageError(
            f"no Dask scheduler answers at {address}; "
            "give the address that `dask scheduler` prints, as in tcp://HOST:8786"
        ) from None
    with client:
        # A fit is a chain of short questions, and Dask would hold each for 10 ms to send more.
        client.scheduler_comm.interval = _SENDING_SECONDS
        if not client.nthreads():
            tell(f"waiting for a worker; start one with: dask worker {address}")
            client.wait_for_workers(1)
        _require_same_version(client)
        try:
            yield import_module("lrcore.dask")
        except KilledWorker:
            raise OSError(
                "several workers died on the same task; use smaller files or give them more memory"
            ) from None
        except CancelledError:
            raise OSError(f"the scheduler at {address} stopped, or cancelled the work") from None


def _require_same_version(client: Any) -> None:
    # A local function travels by value, so it runs even where lrcore is missing.
    def installed() -> str:
        try:
            import lrcore
        except ImportError:
            return "no lrcore"
        return f"lrcore {lrcore.__version__}"

    found = {"the scheduler": client.run_on_scheduler(installed), **client.run(installed)}
    for place, version in found.items():
        if version != f"lrcore {__version__}":
            raise UsageError(f"{place} has {version}; install lrcore {__version__} there")
