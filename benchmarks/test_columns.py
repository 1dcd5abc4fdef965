"""Models of several columns: their accuracy, and their speed on one thread."""

from functools import cache

import pandas as pd
import pytest

import lrcore
from benchmarks import tables
from benchmarks.harness.cache import CORPORA, QUICK, cached
from benchmarks.harness.timing import Side
from benchmarks.peers import column_transformer
from benchmarks.tables import CATEGORIES, NUMBERS

SECTION = "Several columns"
COLUMNS = {"text": ["text"], "category": CATEGORIES, "number": NUMBERS}
SIZES = [500] if QUICK else [2000, 20_000]


@cache
def rows_of(kind: str, n_rows: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The training rows, and test rows enough to measure a tenth of a point."""
    return tables.table(kind, n_rows, seed=2), tables.table(kind, 500 if QUICK else 30_000, seed=3)


@cached
def tuned_pipeline(kind: str, n_rows: int) -> tuple[tuple[int, float, float], float]:
    """The peer's best arguments, and the share of the test rows that it then gets wrong."""
    train, test = rows_of(kind, n_rows)
    best = column_transformer.tuned(train)
    return best, 1 - column_transformer.pipeline(*best).fit(train, train.label).score(
        test, test.label
    )


def wrong(train: pd.DataFrame, test: pd.DataFrame) -> float:
    model = lrcore.LogisticRegression(**COLUMNS).fit(train, train.label)
    return 1 - model.score(test, test.label)


@pytest.mark.skipif(not CORPORA, reason="needs the public corpora: set LRCORE_DATA to their folder")
def test_title_and_body(record):
    rows = pd.read_csv(CORPORA / "agnews" / "test.csv.gz")
    rows["joined"] = rows.title + " " + rows.body

    def out_of_fold(text: list[str]) -> float:
        found = lrcore.cross_validate(lrcore.LogisticRegression(text=text), rows, rows.label)
        return float((found.predicted != found.truth).mean())

    ours, joined = out_of_fold(["title", "body"]), out_of_fold(["joined"])
    record("AG News, title and body, five folds", ours, "one joined text", joined, 1, "wrong")


@pytest.mark.parametrize("n_rows", SIZES)
@pytest.mark.parametrize("kind", tables.KINDS)
def test_accuracy(record, kind, n_rows):
    ours, (_, theirs) = wrong(*rows_of(kind, n_rows)), tuned_pipeline(kind, n_rows)
    allowed = "tuned ColumnTransformer, plus 0.5 points", theirs + 0.005
    record(f"generated table, {kind}, {n_rows:,} rows", ours, *allowed, 1, "wrong")


def test_speed(race, record):
    """lrcore always uses word pairs. The peer is timed as it was tuned, and with pairs too."""
    train, test = rows_of("additive", SIZES[-1])
    best, _ = tuned_pipeline("additive", SIZES[-1])
    model = lrcore.LogisticRegression(**COLUMNS, threads=1)
    peers = {
        "tuned ColumnTransformer": column_transformer.pipeline(*best),
        "the same with word pairs": column_transformer.pipeline(2, *best[1:]),
    }
    sides = {"search": Side(lambda: column_transformer.tuned(train))}
    for name, peer in peers.items():
        sides[name] = Side(lambda peer=peer: peer.fit(train, train.label))
        sides[f"{name} scores"] = Side(lambda peer=peer: peer.predict_proba(test))
    fitted = lrcore.LogisticRegression(**COLUMNS, threads=1).fit(train, train.label)
    sides["scores"] = Side(lambda: fitted.predict_proba(test))
    ours, others = race(Side(lambda: model.fit(train, train.label)), sides)
    for name in peers:
        record(f"fitting a frame, against {name}", ours, "one fit", others[name], 3)
        theirs = others[f"{name} scores"]
        record(f"scoring a frame, against {name}", others["scores"], "predict_proba", theirs, 20)
    record("fitting a frame, against the tuning itself", ours, "12 fits", others["search"], None)
