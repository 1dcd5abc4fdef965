import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_matrix

import lrcore
from lrcore.evaluate.report.page import report_page
from lrcore.schema.schema import Schema

MARKUP = "</script><script>document.title='ran'</script><img/src=x><b>$x$&amp;${style}"
LABELS = ["<i>no</i>", '</script>"yes"', "<!--"]


def validated(n_classes, positive=None):
    random = np.random.default_rng(0)
    codes = np.arange(300) % n_classes
    hints = np.where(random.random(300) < 0.7, codes, random.permutation(codes))
    texts = [f"<u>{hint}</u> w{random.integers(40)} {MARKUP}" for hint in hints]
    features = lrcore.TextFeatures(ngrams=1, tokenizer=str.split)
    labels = [LABELS[code] for code in codes]
    data = lrcore.Dataset.from_texts(texts, labels, features=features, positive=positive)
    return lrcore.cross_validate(lrcore.LogisticRegression(weighting="count"), data), data


@pytest.fixture(
    scope="module",
    params=[(2, LABELS[1]), (2, None), (3, None)],
    ids=["a positive class", "two classes", "three classes"],
)
def opened(request, browser, tmp_path_factory):
    """The result, its page in the browser, and the page's requests and complaints."""
    result, data = validated(*request.param)
    path = tmp_path_factory.mktemp("report") / "report.html"
    path.write_text(report_page(result, data), "utf-8")
    page, events = browser.new_page(offline=True), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", events.append)
    page.goto(path.as_uri())
    yield result, page, events
    page.close()


def shown_counts(page):
    return [int(page.inner_text(f"#{cell}").replace(",", "")) for cell in ("tp", "fn", "fp", "tn")]


def true_counts(result, threshold):
    """Count for the last class against the rest."""
    truly, said = result.truth == len(result.classes) - 1, result.probabilities[:, -1] > threshold
    return [int((a & b).sum()) for a in (truly, ~truly) for b in (said, ~said)]


def test_the_slider_updates_the_confusion_matrix(opened):
    result, page, _ = opened
    assert page.is_visible("#class") == (result.task.positive is None)
    if result.task.positive is None:
        page.select_option("#class", index=len(result.classes) - 1)
    assert shown_counts(page) == true_counts(result, 0.5)
    for threshold in ("0", "0.173", "0.8", "1"):
        page.fill("#slider", threshold)
        assert shown_counts(page) == true_counts(result, float(threshold))
    page.press("#slider", "ArrowLeft")
    assert page.inner_text("output") == "0.999"

    best = result.sweep(result.classes[-1]).choose()
    page.click("#best")
    assert shown_counts(page) == true_counts(result, best.threshold)
    assert page.inner_text("[data-show=f1]") == f"{best.f1:.3f}"
    page.click("#reset")
    assert shown_counts(page) == true_counts(result, 0.5)


def test_users_text_stays_text(opened):
    _, page, _ = opened
    assert page.title() == "Cross-validation report"
    assert page.locator("script").count() == 2
    assert page.locator("u, blockquote b, blockquote img, bdi *").count() == 0
    assert MARKUP in page.locator("blockquote").first.inner_text()
    assert "<u>1</u>" in page.inner_text("#features")
    assert LABELS[1] in page.inner_text("#classes")


def test_the_page_needs_nothing_else(opened):
    _, page, events = opened
    assert [event for event in events if not str(event).startswith("data:")] == [page.url]
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3


def test_the_page_fits_a_phone(opened):
    _, page, _ = opened
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_the_page_stays_small_for_a_million_rows():
    random = np.random.default_rng(0)
    values = random.normal(size=1_000_000)
    labels = values + random.logistic(size=len(values)) > 0
    data = lrcore.Dataset.from_csr(csr_matrix(values[:, None]), labels)
    data = replace(data, schema=Schema.named({}), texts=lambda rows: ["a " * 10**5] * len(rows))
    page = report_page(lrcore.cross_validate(lrcore.LogisticRegression(), data, folds=2), data)
    assert "1,000,000 rows" in page
    assert len(page) < 1_000_000


def test_of_150_classes_the_worst_and_the_most_confused_come_first():
    codes = np.arange(900) % 150
    texts = [f"sign{7 if code == 140 else code} w{row}" for row, code in enumerate(codes)]
    data = lrcore.Dataset.from_texts(texts, [f"c{code}" for code in codes])
    with pytest.warns(lrcore.DataWarning, match="nothing was predicted"):
        result = lrcore.cross_validate(lrcore.LogisticRegression(), data, folds=2)
    page = report_page(result, data)
    for heading in ("The 20 of 150 with the lowest F1", "The most confused pairs"):
        assert set(re.findall(r"<bdi>(\w+)", page.partition(heading)[2])[:2]) == {"c7", "c140"}
    assert page.count("<tr>") < 60
