"""Every line of a table is a row that is read, is blank, or is passed over for a stated reason."""

import csv
import io
import json
import random
import re
from functools import partial

import pytest

from lrcore.core.notes import held_notes
from lrcore.data.reading import read
from lrcore.formats import jsonl, source
from lrcore.formats.base import Request

WORDS = ["soup", "bread", "kind", "slow", "café", "12", "very", "staff", "text", "label"]
MARKS = ["", "", "", ",", ";", '"', "\t", "\n", "'", "|"]
TITLES = [["Survey of May"], ["Exported by the shop", ""], ["Total: 12 pages", "", ""]]


def sentence(rng):
    return " ".join(rng.choice(WORDS) + rng.choice(MARKS) for _ in range(rng.randint(3, 7))).strip()


def read_with_account(path):
    """Return the rows, and the number that the notes say were passed over."""
    with held_notes() as notes:
        data = read(path)
    told = [re.search(r"passed over (\d+)", each.message) for each in notes]
    rows = list(zip(data.texts(range(len(data))), data.labels, strict=True))
    return rows, sum(int(found[1]) for found in told if found)


@pytest.mark.parametrize("seed", range(120))
def test_rows_read_and_rows_passed_over_add_up(save, seed):
    rng = random.Random(seed)
    rows = [(sentence(rng), "01"[row % 2]) for row in range(rng.randint(8, 40))]
    names = rng.sample(["id", "text", "label"], 3) + ["note"] * rng.randint(0, 1)
    records = []
    for number, (text, label) in enumerate(rows):
        cells = {"id": str(number), "text": text, "label": label, "note": rng.choice(["", "seen"])}
        record = [cells[name] for name in names]
        # Ragged rows: one that stops before its empty note, and one with empty cells to spare.
        records.append(rng.choice([record] * 8 + [record[:3], [*record, "", ""]]))
    n_repeats, titles = rng.randint(0, 2), rng.sample(TITLES, rng.randint(0, 3))
    header_at = rng.choice([0, 0, rng.randint(1, len(rows) - 1)])  # as sorting the lines leaves it
    records.insert(header_at, names)
    for _ in range(n_repeats):
        records.insert(rng.randint(header_at + 1, len(records)), names)
    records = titles + records
    for _ in range(rng.randint(0, 3)):
        records.insert(rng.randint(0, len(records)), rng.choice([[], [""] * len(names)]))
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=rng.choice(",;\t"),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        lineterminator=rng.choice(["\n", "\r\n"]),
    ).writerows(records)

    found, n_passed_over = read_with_account(save(text.getvalue(), "table.csv"))
    assert found == rows
    assert len(found) + n_passed_over + 1 == sum(map(any, records))


@pytest.mark.parametrize("layout", ["lines", "one line", "indented"])
@pytest.mark.parametrize("seed", range(8))
def test_json_gives_every_record_wherever_its_blocks_end(save, monkeypatch, layout, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(source, "BLOCK_SIZE", rng.randint(150, 250))
    rows = [(sentence(rng) + rng.choice("]}\\{["), "01"[row % 2]) for row in range(60)]
    records = [{"text": text, "more": [{"a": "]"}], "label": label} for text, label in rows]
    spell = partial(json.dumps, ensure_ascii=seed % 2 == 0)
    content = spell(records, indent=2 if layout == "indented" else None)
    if layout == "lines":
        content = "".join(spell(record) + "\n" * rng.randint(1, 2) for record in records)
    path = save(content, "table.json")
    assert read_with_account(path) == (rows, 0)

    with source.Source(path) as opened:
        batches = [job() for job in jsonl.open_reader(opened, Request(labelled=True)).jobs]
    assert len(batches) > 15
    openings = re.finditer(r'\{\s*"text"', content)
    lines = [content.count("\n", 0, each.start()) + 1 for each in openings]
    assert [line for batch in batches for line in batch.lines[batch.data_rows()]] == lines


@pytest.mark.parametrize("seed", range(10))
def test_svmlight_comments_are_counted(save, seed):
    rng = random.Random(seed)
    lines = [rng.choice(["+1 1:1", "-1 2:1 # why", "# note", ""]) for _ in range(40)]
    with held_notes() as notes:
        data = read(save("\n".join(lines)))
    assert len(data) == sum(":" in line for line in lines)
    assert f"passed over {lines.count('# note')} comment" in notes[-1].message
