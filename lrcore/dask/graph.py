"""The few shapes of task graph that the rest is made of.

Every value on a worker is the result of a task, and none is scattered. So whatever a dead worker
held, the scheduler can compute again, and the client never has to notice.
"""

import operator
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Generic, TypeVar
from uuid import uuid4

from dask import config
from dask.utils import funcname
from distributed import Future, get_client, wait

from lrcore.core.errors import UsageError
from lrcore.core.shards import Shards
from lrcore.dask.buffers import reusing_buffers

__all__ = [
    "Parts",
    "Remote",
    "broadcast",
    "cluster_threads",
    "current_client",
    "each",
    "run",
    "share",
]

Value = TypeVar("Value")
Result = TypeVar("Result")

# A task of the tree holds this many vectors at once. Fewer would make the tree deeper and slower.
_FAN_IN = 8

_config_lock = threading.Lock()


def current_client() -> Any:
    try:
        return get_client()
    except ValueError:
        raise UsageError(
            "lrcore.dask needs a cluster; first connect to one with distributed.Client(address)"
        ) from None


@dataclass(frozen=True)
class Remote(Generic[Value]):
    """One value on the cluster. A worker whose tasks need it fetches it once."""

    future: Any

    def fetch(self) -> Value:
        value: Value = self.future.result()
        return value


@dataclass(frozen=True, eq=False)
class Parts(Shards[Value]):
    """A value for each partition, in order: futures, or small things that the client holds."""

    items: Sequence[Any]

    def map(self, function: Callable[..., Result], *arguments: Any) -> "Parts[Result]":
        return each(function, self, *arguments)

    def together(self, function: Callable[..., Result], *arguments: Any) -> "Parts[Result]":
        values = map(Remote[Value], self.items)
        return Parts([run(lambda *own: function(own, *arguments), *values).future])

    def spread(self, count: int) -> "Parts[Any]":
        return each(operator.getitem, Remote(self.items[0]), Parts(range(count)))

    def regrouped(self, join: Callable[[Sequence[Any]], Result], count: int) -> "Parts[Result]":
        client, joined = _client_of(self.items), []
        # Left to itself, the scheduler might put them all on the worker that has the most rows.
        threads = [name for name, many in sorted(client.nthreads().items()) for _ in range(many)]
        for index in range(count):
            pieces = each(operator.getitem, self, index).items
            place = (
                {"workers": threads[index % len(threads)], "allow_other_workers": True}
                if threads
                else {}
            )
            joined.append(client.submit(partial(_joined, join), *pieces, key=_name(join), **place))
        return Parts(joined)

    @property
    def n_workers(self) -> int:
        return cluster_threads(self)

    def share(self, value: object) -> Any:
        return share(value, self)

    def deal(self, values: Sequence[Result]) -> "Parts[Result]":
        return Parts([share(value, self).future for value in values])

    def gather(self) -> list[Value]:
        """Return the values, or raise the error of the first partition that has one."""
        for future in self.items:
            if future.exception() is not None:
                future.result()
        values: list[Value] = self.items[0].client.gather(list(self.items))
        return values

    def sum(self, add: Callable[[Value, Value], Value] = operator.add) -> Value:
        """Add the values in a tree, whose shape depends only on how many they are."""
        level = list(self.items)
        while len(level) > 1:
            groups = (level[first : first + _FAN_IN] for first in range(0, len(level), _FAN_IN))
            level = [run(_added, add, *map(Remote, group)).future for group in groups]
        return Remote[Value](level[0]).fetch()


def run(function: Callable[..., Value], *arguments: Any, urgent: bool = False) -> Remote[Value]:
    """Call a function on one worker. `Remote` arguments arrive as their values.

    An `urgent` task goes ahead of those that are already waiting.
    """
    task, remote = _bound(function, arguments)
    futures = [argument.future for argument in remote]
    return Remote(
        _client_of(futures).submit(task, *futures, key=_name(function), priority=int(urgent))
    )


def share(value: Value, among: Parts[Any] | None = None) -> Remote[Value]:
    """Send a value to the cluster once, for any number of tasks to use."""
    client = _client_of(among.items if among else ())
    # Dask's advice against a large value in a graph is to scatter it, and then it could be lost.
    with _config_lock, config.set({"distributed.admin.large-graph-warning-threshold": 2**62}):
        return Remote(client.submit(partial(_shared, value), key=_name(_shared)))


def broadcast(value: Value) -> Remote[Value]:
    """Share a value, and have every worker fetch it now.

    Tasks that need nothing else would otherwise all be queued at the first worker to hold it.
    """
    shared = share(value)
    client = shared.future.client
    wait(
        [
            client.submit(id, shared.future, pure=False, workers=worker, allow_other_workers=True)
            for worker in client.nthreads()
        ]
    )
    return shared


def cluster_threads(among: Parts[Any] | None = None) -> int:
    return sum(_client_of(among.items if among else ()).nthreads().values())


def each(function: Callable[..., Value], *arguments: Any) -> Parts[Value]:
    """Call a function for each partition, with that partition's value of each `Parts`.

    Arguments that are not `Remote` travel with every task, so they should be small.
    """
    task, remote = _bound(function, arguments)
    count = next(len(argument.items) for argument in remote if isinstance(argument, Parts))
    columns = [
        argument.items if isinstance(argument, Parts) else [argument.future] * count
        for argument in remote
    ]
    name = _name(function)
    client = _client_of(column[0] for column in columns)
    return Parts(client.map(task, *columns, key=[(name, index) for index in range(count)]))


def _bound(function: Callable[..., Any], arguments: Sequence[Any]) -> tuple[Any, list[Any]]:
    """Close over the plain arguments, which Dask would otherwise search for keys and tasks."""
    plain = {i: one for i, one in enumerate(arguments) if not isinstance(one, Remote | Parts)}
    remote = [one for i, one in enumerate(arguments) if i not in plain]
    return partial(_call, function, plain), remote


def _call(function: Callable[..., Value], plain: dict[int, Any], *remote: Any) -> Value:
    arguments = list(remote)
    for place, argument in plain.items():
        arguments.insert(place, argument)
    with reusing_buffers():
        return function(*arguments)


def _client_of(items: Iterable[Any]) -> Any:
    """Data stays with the client that made it, whichever is current now."""
    futures = [item for item in items if isinstance(item, Future)]
    return futures[0].client if futures else current_client()


def _name(function: Callable[..., Any]) -> str:
    return f"{funcname(function).strip('_')}-{uuid4().hex}"


def _shared(value: Value) -> Value:
    return value


def _joined(join: Callable[[Sequence[Any]], Value], *values: Any) -> Value:
    return join(values)


def _added(add: Callable[[Value, Value], Value], *values: Value) -> Value:
    return reduce(add, values)
