"""The `race` and `record` fixtures, and the table at the end of a run."""

import functools

import pytest
from threadpoolctl import threadpool_limits

import lrcore
from benchmarks.files import labelled_reviews
from benchmarks.harness.cache import CORPORA, QUICK
from benchmarks.harness.publish import describe_machine, publish
from benchmarks.harness.results import Row, Unit, by_section, table
from benchmarks.harness.timing import alternate

ROWS = pytest.StashKey[list[Row]]()


def pytest_addoption(parser):
    parser.addoption("--prepare", action="store_true", help="fill the cache, and time nothing")
    parser.addoption("--largest", action="store_true", help="use sizes that take many minutes")
    parser.addoption("--no-docs", action="store_true", help="leave the published results alone")


def pytest_configure(config):
    config.stash[ROWS] = []
    # The ratios replace pytest-benchmark's own table, which would compare unrelated work.
    config.option.benchmark_quiet = True


@pytest.fixture(autouse=True)
def _one_blas_thread():
    with threadpool_limits(1, user_api="blas"):
        yield


@pytest.fixture(scope="session")
def machine():
    return describe_machine()


@pytest.fixture(scope="session")
def saved_model(tmp_path_factory):
    """saved_model(ngrams, script) is the file of lrcore's default model of the reviews."""

    @functools.cache
    def train(ngrams: int, script: str):
        path = tmp_path_factory.mktemp("model") / "reviews.lrc"
        data = lrcore.read(labelled_reviews(script), features=lrcore.TextFeatures(ngrams=ngrams))
        lrcore.LogisticRegression().fit(data).save(path)
        return path

    return lambda ngrams, script="ASCII": train(ngrams, script)


@pytest.fixture
def race(benchmark, pytestconfig):
    """race(ours, {name: other}) gives our median seconds a unit, and the others' by name."""
    if pytestconfig.getoption("prepare"):
        return lambda *sides: pytest.skip("prepared")
    return functools.partial(alternate, benchmark)


@pytest.fixture
def record(request, machine):
    """Add a row to the table named by the module's SECTION. `target` is the least good ratio."""

    def add(
        work: str, ours: float, against: str, theirs: float, target: float | None, unit: Unit = "s"
    ) -> None:
        row = Row(request.module.SECTION, work, ours, against, theirs, target, unit, machine)
        request.config.stash[ROWS].append(row)

    return add


def pytest_terminal_summary(terminalreporter, config):
    rows = config.stash[ROWS]
    if not rows:
        return
    for name, members in by_section(rows).items():
        terminalreporter.section(name)
        terminalreporter.write_line(table(members))
    if not CORPORA:
        terminalreporter.write_line("LRCORE_DATA is not set, so this was seeded generated data.")
    if QUICK:
        terminalreporter.write_line("This was a quick run at a small scale: ignore its figures.")
    to_docs = bool(CORPORA) and not QUICK and not config.getoption("no_docs")
    terminalreporter.write_line(f"Wrote {publish(rows, to_docs)}")
