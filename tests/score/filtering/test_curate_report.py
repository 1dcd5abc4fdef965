"""The report of a run, in a real browser."""

import json
from pathlib import Path

import pytest

import lrcore

MARKUP = "</style><script>document.title='ran'</script><img/src=x>$x ${style}&amp;"


@pytest.fixture
def page(browser, model, languages, texts, save):
    rows = (
        {"site": MARKUP[: 20 + n % 2], "text": f"{MARKUP} {text}"} for n, text in enumerate(texts)
    )
    save("crawl/<b>.jsonl", [*(f"{json.dumps(row)}\n".encode() for row in rows), b"<i>\n"])
    options = {"where": ["lang=de,nl,en", "quality>0.3"], "top": "20%", "per": "site"}
    models = {"lang": languages, "quality": model}
    lrcore.curate("crawl", "kept", models=models, on_error="skip", **options)
    page, events = browser.new_page(offline=True), []
    for event in ("request", "console", "pageerror"):
        page.on(event, lambda what: events.append(getattr(what, "url", what)))
    page.goto(address := Path("kept/_lrcore/report.html").resolve().as_uri())
    yield page
    page.close()
    assert events == [address]


def cells(page, section):
    rows = page.locator(f"#{section} tbody tr").all()
    return [row.locator("th, td").all_inner_texts() for row in rows]


def test_its_tables_have_the_figures_of_the_summary(page, summary_of):
    found = summary_of("kept")
    assert page.locator("header .card b").all_inner_texts()[:2] == ["601", str(found["kept"])]
    assert [row[:3] for row in cells(page, "rules")] == [
        [*map(str, own.values())] for own in found["rules"]
    ]
    assert [(row[0], int(row[3])) for row in cells(page, "groups")] == [
        (name, own["kept"]) for name, own in found["groups"].items()
    ]
    assert [row[3].strip() for row in cells(page, "lengths")] == [
        f"{own['kept_share']:.1%}" for own in found["by_length"]
    ]
    assert "<b>.jsonl:601" in page.locator("#bad").inner_text()


def test_a_histogram_is_drawn_with_its_cut(page, summary_of):
    figure, rows = (
        page.locator("#scores .histogram").last,
        summary_of("kept")["histograms"]["quality"]["rows"],
    )
    frame, cut = figure.bounding_box(), figure.locator(".rule").bounding_box()
    assert (cut["x"] - frame["x"]) / frame["width"] == pytest.approx(0.3, abs=0.005)
    heights = figure.locator("i").evaluate_all("all => all.map(own => own.offsetHeight)")
    expected = [frame["height"] * (count / max(rows)) ** 0.5 for count in rows]
    assert heights == pytest.approx(expected, abs=2)


def test_it_quotes_the_rows_nearest_to_a_cut(page, model, languages, texts):
    texts = [f"{MARKUP} {text}" for text in texts]
    scores = zip(model.predict_proba(texts)[:, 1], languages.predict(texts), texts, strict=True)
    left = sorted((score, text) for score, language, text in scores if language != "fr")
    passed, removed = page.locator("#examples .lists").nth(1).locator("> div").all()
    assert passed.locator("blockquote").all_inner_texts() == [t for p, t in left if p > 0.3][:3]
    below = [text for score, text in left if score <= 0.3]
    assert removed.locator("blockquote").all_inner_texts() == below[:-4:-1] != []


@pytest.mark.parametrize("width", [360, 1280])
def test_text_stays_text_and_the_page_fits(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    assert page.title() == "Curation report"
    assert page.locator("script, img, blockquote *").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == width
