import numpy as np
import pytest

from lrcore.core.errors import InputError, UsageError
from lrcore.evaluate.prediction_files import write_predictions
from lrcore.score.prediction_reader import read_predictions
from lrcore.score.predictions import Predictions
from lrcore.targets.task import one_label_task

TRUTH = np.array([1, 0, 1, 0], np.int32)
CHANCES = np.array([[0.9], [1 / 3], [0.4], [1e-300]])


def write(path, classes, chances):
    task = one_label_task(classes)
    write_predictions(path, Predictions(task, TRUTH, task.decide(chances), chances))


@pytest.fixture
def save(tmp_path):
    def save(content):
        (tmp_path / "predict.txt").write_bytes(content.encode())
        return tmp_path / "predict.txt"

    return save


@pytest.mark.parametrize("suffix", [".txt", ".csv", ".jsonl", ".parquet", ".tsv.gz"])
@pytest.mark.parametrize(
    "classes", [("-1", "+1"), ("+1", "-1"), ("=a b", "NA"), ("x\ty", "é"), ('a"', '"b\t"c')]
)
def test_two_classes_read_back_exactly(tmp_path, suffix, classes):
    write(tmp_path / f"p{suffix}", classes, CHANCES)
    found, *_ = read_predictions(tmp_path / f"p{suffix}")
    assert found.task.classes == classes
    assert (found.truth.tolist(), found.predicted.tolist()) == ([1, 0, 1, 0], [1, 0, 0, 0])
    assert found.probabilities.tolist() == CHANCES.tolist()


@pytest.mark.parametrize("suffix", [".txt", ".csv", ".jsonl", ".parquet"])
def test_three_classes_read_back_exactly(tmp_path, suffix):
    chances = np.array([[0.5, 0.25, 0.25], [0.125, 0.125, 0.75], [0.25, 0.75, 0], [1, 0, 0]])
    write(tmp_path / f"p{suffix}", ("a", "b", "truth"), chances)
    found, *_ = read_predictions(tmp_path / f"p{suffix}")
    assert (found.task.classes, found.predicted.tolist()) == (("a", "b", "truth"), [0, 2, 1, 0])
    assert found.probabilities.tolist() == chances.tolist()


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff+1\t+1\t0.75\r\n\r\n-1\t-1\t0.25",
        "+1 +1 0.75\n-1 -1 0.25\n",
        "Results\n\nTruth;Predicted;Probability\n1;1;0,75\n-1;-1;0,25\n;;\n",
        "id,score,label,prediction\n7,0.75,1.0,1\n8,0.25,-1.0,-1\n",
    ],
)
def test_files_as_people_save_them(save, content):
    found, *_ = read_predictions(save(content))
    assert (found.truth.tolist(), found.probabilities.tolist()) == ([1, 0], [[0.75], [0.25]])


def test_na_rows_are_skipped_and_counted(save):
    found, skipped, _ = read_predictions(
        save("+1\t+1\t0.75\nNA\tNA\tNA\nNA\t-1\t0.1\n-1\t-1\t0.25\n")
    )
    assert (len(found.truth), skipped) == (2, 2)


def test_asking_for_the_other_class_turns_the_probabilities(save):
    found, *_ = read_predictions(save("+1\t+1\t0.75\n-1\t-1\t0.125\n"), positive="-1")
    assert (found.task.classes, found.probabilities.tolist()) == (("+1", "-1"), [[0.25], [0.875]])


def test_a_threshold_that_no_row_reaches_leaves_the_class_to_be_named(save):
    path = save("-1\t+1\t0.75\n+1\t+1\t0.25\n")
    found, *_ = read_predictions(path, positive="-1")
    assert (found.task.classes, found.probabilities.tolist()) == (("+1", "-1"), [[0.75], [0.25]])
    with pytest.raises(UsageError, match="--positive"):
        read_predictions(path)


@pytest.mark.parametrize(
    ("content", "cause", "line"),
    [
        ("+1\t0.75\n-1\t0.25\n", "--labelled", None),
        ("+1\t+1\t0.75\n-1\t-1\t-2.5\n", "--margins", 2),
        ("+1\t+1\t0.75\n-1\t-1\tnan\n", "not a probability", 2),
        ("+1\t+1\t0.75\n-1\t-1\t0.01\n7\t-1\t0.1\n", "two classes", 3),
        ("a\tb\t#DIV/0!\n" + "a\ta\t0.25\nb\tb\t0.75\n" * 9, "not a probability", 1),
        ("NA\tNA\tNA\n", "are NA", None),
        ("", "no predictions", None),
    ],
)
def test_bad_files_get_a_cause(save, content, cause, line):
    with pytest.raises(InputError, match=cause) as caught:
        read_predictions(save(content))
    assert caught.value.line == line


@pytest.mark.parametrize("truth", ["ab" * 20, "a" * 20 + "b" * 20, "abba"])
def test_folds_are_pooled_even_if_they_have_the_same_labels(tmp_path, caplog, truth):
    for name in "12":
        (tmp_path / name).write_text("".join(f"{label}\tb\t0.75\n" for label in truth))
    with caplog.at_level("INFO", "lrcore"):
        assert len(read_predictions([tmp_path / "1", tmp_path / "2"])[0].truth) == 2 * len(truth)
    assert "pooled the rows of 2 files" in caplog.text


def test_two_models_predictions_for_the_same_rows_are_not_pooled(tmp_path):
    truth = np.random.default_rng(0).choice(["a", "b"], 40)
    for name, chance in {"old": 0.75, "new": 0.875}.items():
        (tmp_path / name).write_text("".join(f"{label}\tb\t{chance}\n" for label in truth))
    with pytest.raises(InputError, match=r"new: .*true labels of .*old.*--against"):
        read_predictions([tmp_path / "old", tmp_path / "new"])
