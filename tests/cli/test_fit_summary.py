import json


def test_train_ends_with_the_held_out_accuracy(lrcore):
    facts = json.loads(lrcore("train", "--example", "-o", "m.lrc", "--json").out)
    last = lrcore("train", "--example", "-o", "m.lrc").out.splitlines()[-1]
    assert last.startswith("On 300 training rows, each held out")
    assert last.endswith(f"accuracy was {facts['held_out']['accuracy']:.1%}.")
    assert 0.7 < facts["held_out"]["accuracy"] < 0.9


def test_with_no_held_out_rows_it_points_to_cv(lrcore):
    printed = lrcore("train", "--example", "-o", "m.lrc", "--weighting", "count").out
    assert "run `lrcore cv`" in printed.splitlines()[-1]
