"""A page for someone who has only the page: long names, a phone, and paper."""

import base64
import csv
import html
import re
import shlex

import numpy as np
import polars as pl
import pytest
from helpers import binormal

import phicut
from phicut._cli.console import as_typed
from phicut._report.figures import short_names

Y, SCORES = binormal(600)
SITES = [f"St Bartholomew's Teaching Hospital, {w} wing, emergency department" for w in "ABC"]
ODD = "O'Brien's \"a\\b\""
ROWS = pl.DataFrame({"outcome": Y, "troponin": SCORES, "site": np.resize(SITES, len(Y)), ODD: Y})
QUICK = {"data": ROWS, "n_resamples": 0}
# Of a figure that is opened by itself: the picture, its plot, and the legend's lines of text.
BOXES = """() => ["svg", "#axes_1 > g path", "#legend_1 text"].map((selector) =>
    [...document.querySelectorAll(selector)].map((e) => e.getBoundingClientRect().toJSON()))"""


def methods_of(result):
    return html.unescape(result.to_html().split('id="methods">')[1].split("</p>")[0])


def test_figures_keep_their_legend_and_their_size(browser):
    page, sizes = browser.new_page(), []
    for stem in ("s", "a score with a name of forty letters, no", "W" * 200):
        rivals = {f"{stem}{at}": np.roll(SCORES, at // 4) + at for at in range(5)}
        found = phicut.compare(Y, rivals, method="exact", n_resamples=0).to_html()
        drawing = re.search(r'<img src="data:image/svg\+xml;base64,([^"]+)', found)[1]
        page.set_content(base64.b64decode(drawing).decode())
        (picture,), (plot, *_), lines = page.evaluate(BOXES)
        assert len(lines) >= 6
        for line in lines:
            assert picture["left"] <= line["left"] < line["right"] <= picture["right"] + 1
            assert picture["top"] <= line["top"] < line["bottom"] <= plot["top"]
        assert plot["width"] > picture["width"] / 2
        sizes.append((plot["width"], plot["height"]))
    page.close()
    assert np.ptp(sizes, axis=0).max() < 1


def test_shortened_names_differ():
    rng = np.random.default_rng(0)
    for _ in range(100):
        names = {"".join(rng.choice([*"ab "], 60, p=[0.95, 0.03, 0.02])) for _ in range(8)}
        labels = short_names(names)
        assert len(set(labels)) == len(names)
        assert max(map(len, labels)) <= 27
    assert all(f"{wing} wing" in name for wing, name in zip("ABC", short_names(SITES), strict=True))


def test_a_wide_table_says_that_it_scrolls_and_fits_on_paper(visit, undrawn):
    rule = phicut.ThresholdRule(0.5)
    page = visit(phicut.evaluate(rule, "outcome", "troponin", by="site", data=ROWS, n_resamples=20))
    tables = page.locator("table:visible").all()
    hides = [table.evaluate("t => t.scrollWidth > t.clientWidth + 1") for table in tables]
    assert set(hides) == {True, False}
    assert [t.evaluate("t => t.previousSibling.checkVisibility()") for t in tables] == hides
    page.set_viewport_size({"width": 700, "height": 900})
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") <= 700
    assert page.locator("th:has-text('A wing')").first.bounding_box()["width"] > 80
    assert "The segments were read from the column 'site'." in page.inner_text("#methods")


@pytest.mark.parametrize("cuts", [1, 2])
def test_the_explorer_by_touch_and_as_a_file(visit, saved, undrawn, cuts):
    if cuts == 1:
        page, shown = visit(phicut.tune("outcome", "troponin", **QUICK)), "#threshold"
    else:
        page = visit(phicut.triage("outcome", "troponin", max_undecided=0.2, **QUICK))
        shown = "#low-value"
    device, own = page.context.new_cdp_session(page), page.inner_text(shown)

    def swipe(across, down):
        page.locator("#chart").evaluate("chart => chart.scrollIntoView({block: 'center'})")
        box = page.locator("#chart").bounding_box()
        for step, kind in enumerate(["touchStart", *["touchMove"] * 4]):
            point = {"x": box["x"] + 20 + across * step, "y": box["y"] + 50 + down * step}
            device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
        device.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        page.evaluate("new Promise(done => requestAnimationFrame(done))")
        return page.inner_text(shown)

    assert (moved := swipe(15, 1)) != own
    assert swipe(2, 25) == moved  # last, since the page may go on scrolling after it
    counts, figures = (saved(page, link) for link in page.locator("#explorer table + a").all())
    assert moved in counts.splitlines()[0]
    assert next(csv.DictReader(figures.splitlines()))["on these rows"] == moved
    assert "troponin" in page.inner_text(".across")
    for key, end in (("Home", "below every score"), ("End", "above every score")):
        page.locator("input[type=range]").first.press(key)
        assert page.inner_text(shown) == end


def test_the_methods_stand_alone(undrawn):
    tuned = phicut.tune(ODD, "troponin", direction="auto", **QUICK)
    told = methods_of(tuned)
    assert told.startswith("The analysis used 600 rows")
    assert f"troponin is {tuned.rule.threshold} or higher" in told
    assert ODD in told
    assert "higher or lower scores" in told
    assert "column 'outcome'" in methods_of(phicut.evaluate(tuned.rule, "outcome", **QUICK))
    shifted = ROWS.with_columns(pl.col("troponin") + (site := np.arange(len(Y)) % 6), site=site)
    tuned = phicut.tune("outcome", "troponin", by="site", data=shifted, n_resamples=0)
    told = methods_of(tuned)
    assert "higher or lower scores" not in told
    for rule in (*tuned.rule.rules.values(), tuned.rule.default):
        assert str(rule.threshold) in told


def test_each_kind_of_page_has_its_own_title_and_replaces_another(tmp_path, undrawn):
    path, titles = tmp_path / "page.html", []
    for result in (
        phicut.calibrate("outcome", "troponin", data=ROWS),
        phicut.evaluate(phicut.ThresholdRule(0.5), "outcome", "troponin", costs={"fp": 1}, **QUICK),
        phicut.sample(SCORES, 50),
    ):
        titles += re.findall("<title>(.*)</title>", result.to_html(path))
    assert titles == [
        f"{kind}: outcome from troponin" for kind in ("Calibration", "Evaluation")
    ] + ["Rows to label"]


def test_the_command_shows_names_as_they_are_written():
    words = ["phicut", "O'Brien", ODD, "a b", "it's!"]
    assert as_typed(words).startswith('phicut "O\'Brien" ')
    assert shlex.split(as_typed(words)) == words


def test_advice_stays_in_the_terminal(undrawn):
    found = phicut.triage(Y, SCORES, max_undecided=0.2, n_resamples=20)
    assert "To be surer" in " ".join(repr(found).split())
    assert "To be surer" not in found.to_html()
