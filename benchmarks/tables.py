"""Generated tables whose label shows in their text, their categories and their skewed numbers."""

import numpy as np
import pandas as pd

CATEGORIES = ["speaker", "party", "region"]
NUMBERS = ["price", "visits", "change"]
KINDS = {"additive": 2, "related": 2, "by class": 4}
"""The kinds of table, and how many classes each has."""

_WORDS, _SPEAKERS = 5000, 400


def _zipf(count: int) -> np.ndarray:
    shares = 1 / np.arange(3, count + 3)
    return shares / shares.sum()


def table(kind: str, n_rows: int, seed: int) -> pd.DataFrame:
    """Draw rows. Tables of one kind follow the same laws, whatever their seed.

    "additive": the columns are independent, and their effects add up to the log odds.
    "related": the same, but a speaker has a party and favourite words, and price follows party.
    "by class": the class comes first, and each column is drawn given the class.
    """
    laws, rng, n_classes = np.random.RandomState(0), np.random.RandomState(seed), KINDS[kind]

    def effects(count: int, size: float, share: float = 1.0) -> np.ndarray:
        return size * laws.normal(size=(count, n_classes)) * (laws.rand(count, 1) < share)

    of_word, of_speaker = effects(_WORDS, 0.6, 0.15), effects(_SPEAKERS, 0.5)
    of_party, of_region, of_number = effects(5, 0.6), effects(30, 0.3), effects(3, 0.5)
    label = rng.randint(n_classes, size=n_rows)

    def draw(table: np.ndarray, of_row: np.ndarray) -> np.ndarray:
        odds = _zipf(len(table))[:, np.newaxis] * np.exp(table * (kind == "by class"))
        drawn = np.empty(len(of_row), int)
        for code, own in enumerate(odds.T):
            drawn[of_row == code] = rng.choice(len(own), (of_row == code).sum(), p=own / own.sum())
        return drawn

    lengths = rng.lognormal(2.9, 0.6, n_rows).astype(int) + 1
    owners = np.repeat(np.arange(n_rows), lengths)
    words = draw(of_word, label[owners])
    speaker, party, region = (draw(each, label) for each in (of_speaker, of_party, of_region))
    sizes = rng.normal(size=(n_rows, 3)) + of_number.T[label] * (kind == "by class")
    if kind == "related":
        party = speaker % 5
        words = np.where(
            rng.rand(len(words)) < 0.3, words % 20 + 20 * (speaker[owners] % 50), words
        )
        sizes[:, 0] += party / 2 - 1
    if kind != "by class":
        margins = of_speaker[speaker] + of_party[party] + of_region[region] + sizes @ of_number
        np.add.at(margins, owners, of_word[words])
        label = (margins - margins.mean(axis=0) + rng.gumbel(size=margins.shape)).argmax(axis=1)
    names = np.char.add("w", np.arange(_WORDS).astype(str)).astype(object)
    return pd.DataFrame(
        {
            "text": list(map(" ".join, np.split(names[words], np.cumsum(lengths)[:-1]))),
            "speaker": [f"speaker {each}" for each in speaker],
            "party": [f"party {each}" for each in party],
            "region": [f"region {each}" for each in region],
            "price": np.exp(3 + 2 * sizes[:, 0]).round(2),
            "visits": np.exp(1 + 1.5 * sizes[:, 1]).astype(int),
            "change": np.sinh(2.5 * sizes[:, 2]).round(3),
            "label": label,
        }
    )
