import csv
import pickle
from dataclasses import astuple, replace

import numpy as np
import pytest
from helpers import AWKWARD, binormal
from matplotlib.figure import Figure

import phicut

Y, SCORES = binormal(5000)
NASTY = "</script><img src=x onerror=alert(1)>$\\frac{"


@pytest.mark.usefixtures("undrawn")
@pytest.mark.parametrize("direction", ["higher", "lower"])
def test_moving_the_threshold_shows_the_librarys_counts(visit, direction):
    scores = SCORES if direction == "higher" else -SCORES
    tuned = phicut.tune(Y, scores, direction=direction)
    page, seen = visit(tuned), []

    def check():
        seen.append(float(page.inner_text("#threshold")))
        expected = phicut.evaluate(replace(tuned.rule, threshold=seen[-1]), Y, scores)
        shown = [
            int(page.inner_text(f"#{cell}").replace(",", "")) for cell in ("tp", "fp", "fn", "tn")
        ]
        assert shown == list(expected.counts)
        assert float(page.inner_text(".metric")) == pytest.approx(expected.value, abs=6e-4)

    check()
    for key in ("ArrowRight", "PageUp"):
        page.press("#cut", key)
        check()
    page.hover("#chart")
    box = page.locator("#chart").bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + 0.3 * box["width"], box["y"] + 20)
    page.mouse.up()
    check()
    page.click("#reset")
    check()
    assert len(set(seen)) == 4
    assert seen[0] == seen[-1] == tuned.rule.threshold


@pytest.mark.usefixtures("undrawn")
@pytest.mark.parametrize("direction", ["higher", "lower"])
def test_moving_two_cuts_shows_the_librarys_zones(visit, direction):
    scores = SCORES if direction == "higher" else -SCORES
    asked = {"direction": direction, "prevalence": 0.3, "undecided_label": NASTY}
    found = phicut.triage(Y, scores, max_undecided=0.2, n_resamples=20, **asked)
    page, seen = visit(found), []

    def check():
        low, high = (float(page.inner_text(f"#{end}-value")) for end in ("low", "high"))
        seen.append((low, high))
        rule = replace(found.rule, low=low, high=high)
        expected = phicut.evaluate(rule, Y, scores, prevalence=0.3, n_resamples=0)
        zones = list(expected.zones.values())[:: 1 if direction == "higher" else -1]
        cells = page.locator(".zone td").all_inner_texts()
        shown = [float(cell.replace(",", "").replace("n/a", "nan")) for cell in cells]
        wanted = [value for zone in zones for value in astuple(zone)[:5]]
        assert shown == pytest.approx(wanted, abs=6e-4, nan_ok=True)
        recall = page.inner_text("tr:has-text('ruling out: Recall') .metric")
        assert float(recall) == pytest.approx(expected.metrics["recall"], abs=6e-4)

    def drag(slider, to):
        page.hover("#chart")
        box, start = page.locator("#chart").bounding_box(), float(page.input_value(slider))
        page.mouse.move(box["x"] + start * box["width"], box["y"] + 20)
        page.mouse.down()
        page.mouse.move(box["x"] + to * box["width"], box["y"] + 20)
        page.mouse.up()
        check()

    check()
    drag("#low", 0.2)
    drag("#high", 0.8)
    assert seen[2][0] == seen[1][0] < seen[0][0] < seen[0][1] == seen[1][1] < seen[2][1]
    assert page.inner_text("#remark") == "(over the budget)"
    page.press("#high", "ArrowLeft")
    check()
    drag("#low", 0.85)
    assert seen[-1][0] == seen[-1][1]
    page.click("#reset")
    check()
    assert seen[0] == seen[-1] == (found.rule.low, found.rule.high)
    assert NASTY in page.inner_text("#zones")
    assert "undecided<=0.2 holds on these rows" in page.inner_text("main")


def test_users_text_stays_text(visit):
    page = visit(phicut.tune(np.where(Y, NASTY, "病\x01"), SCORES, pos_label=NASTY))
    assert NASTY in page.inner_text("h1")
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 6


@pytest.mark.usefixtures("undrawn")
def test_classes_are_shown_before_and_after(visit):
    y = np.arange(300) % 3
    tuned = phicut.tune(y, np.eye(3)[y] + np.array([2, 0, 0]))
    tables = [
        visit(tuned).inner_text(f"h2:text('{when}') + * + table") for when in ("Before", "After")
    ]
    assert [table.split()[-3:] for table in tables] == [["100", "0", "0"], ["0", "0", "100"]]


@pytest.mark.slow
@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_scores_can_be_drawn(kind):
    tuned = phicut.tune(Y, AWKWARD[kind](SCORES), n_resamples=50)
    assert len(tuned.to_html()) < 500_000
    ax = phicut.plot.threshold(tuned, ax=Figure().subplots())
    assert np.isfinite(ax.get_xlim()).all()


def test_plots_mark_the_rules_own_point():
    tuned = phicut.tune(Y, SCORES, prevalence=0.01)
    axes = {"roc": "fpr recall", "precision_recall": "recall precision", "mcc_f1": "f1 mcc"}
    for name, metrics in axes.items():
        ax = getattr(phicut.plot, name)(tuned, ax=Figure().subplots())
        (point,) = (line for line in ax.lines if line.get_label() == "this rule")
        assert list(point.get_xydata()[0]) == [tuned.in_sample.metrics[m] for m in metrics.split()]


@pytest.mark.usefixtures("undrawn")
def test_only_what_was_asked_for_is_explained():
    plain, floored, sure = (
        phicut.tune(Y, SCORES, **options).to_html()
        for options in (
            {},
            {"constraints": "recall>=0.9"},
            {"constraints": "recall>=0.9", "guarantee": True, "confidence": 0.9},
        )
    )
    assert "Grey: breaks" in floored
    assert "Grey: breaks" not in plain
    assert "The guarantee means that at most 10%" in sure
    assert "The guarantee" not in floored


def test_every_segment_is_saved_with_text_as_text_and_numbers_as_numbers(visit, saved):
    names = np.array(["=1+1", 'a,"b', "@x", *(f"s{at}" for at in range(42))])
    by, rule = names[np.arange(len(Y)) % 45], phicut.ThresholdRule(0.5, "lower")
    found = phicut.evaluate(rule, Y, SCORES, by=by, n_resamples=50)
    page = visit(found)
    text = saved(page, page.locator("table:has-text('s41') + a").first)
    rows = {row[""]: row for row in csv.DictReader(text.splitlines())}
    assert set(rows) == {"'=1+1", 'a,"b', "'@x", *names[3:]}
    own, row = found.segments["=1+1"], rows["'=1+1"]
    shown = [float(row[name]) for name in ("MCC", "MCC, low", "MCC, high")]
    assert shown == pytest.approx([own.value, *own.interval], abs=6e-4)
    assert own.value < 0
    assert "NPV" in row
    for link in page.get_by_text("Download figure").all()[:2]:
        assert "<svg" in saved(page, link)


@pytest.mark.usefixtures("undrawn")
def test_the_explorer_stops_at_multiples_and_shows_no_undefined_rate(visit):
    page, seen = visit(phicut.tune(Y, SCORES, step=0.5, n_resamples=50)), []
    page.press("#cut", "Home")
    while (threshold := page.inner_text("#threshold")) != "above every score":
        seen.append(threshold)
        page.press("#cut", "ArrowRight")
    assert seen[0] == "below every score"
    assert {float(threshold) % 0.5 for threshold in seen[1:]} == {0}
    assert page.inner_text("#explorer tr:has-text('PPV') td") == "n/a"
    page.emulate_media(media="print")
    assert page.locator("table:has-text('predicted'):visible").count() == 1


@pytest.mark.usefixtures("undrawn")
def test_the_page_names_no_option(tmp_path):
    rows = "".join(f"{y:d};{score}\n" for y, score in zip(Y.astype(int), SCORES, strict=True))
    (tmp_path / "rows.csv").write_text("y;{cv}\n" + rows)
    tuned = phicut.tune("y", "{cv}", data=tmp_path / "rows.csv", n_resamples=0)
    page = pickle.loads(pickle.dumps(tuned)).to_html()
    assert "between cells." in page
    assert not any(text in page for text in ("--delimiter", "Flags are"))


@pytest.mark.usefixtures("undrawn")
def test_methods_state_only_what_was_done():
    rule, ones, classes = phicut.ThresholdRule(0.5), Y == 1, np.arange(30) % 3
    argmax = phicut.MulticlassRule((0, 1, 2), np.eye(3), np.zeros(3))
    rivals = {"a": SCORES, "b": SCORES[::-1], "c": SCORES.round()}
    cases = [
        (phicut.evaluate(rule, Y[ones], SCORES[ones], random_state=7), {"Bayesian", "seed 7"}),
        (phicut.evaluate(argmax, classes, np.eye(3)[classes], n_resamples=0), set()),
        (
            phicut.evaluate(rule, Y, SCORES, by=SCORES > 0, interval="wilson", n_resamples=0),
            {"Wilson", "Newcombe", "DeLong"},
        ),
        (phicut.compare(Y, rivals, n_resamples=50), {"Bayesian", "DeLong", "Holm"}),
    ]
    words = set().union(*(expected for _, expected in cases))
    for result, expected in cases:
        told = result.to_html().split('id="methods">')[1].split("</p>")[0]
        assert {word for word in words if word in told} == expected
        assert f"phicut {phicut.__version__}" in told


def test_the_decision_curve_is_the_net_benefit_of_the_rows():
    risks, sick = 1 / (1 + np.exp(-SCORES)), Y == 1
    found = phicut.evaluate(phicut.ThresholdRule(0.6), Y, risks, n_resamples=0)
    lines = phicut.plot.decision_curve(found, ax=Figure().subplots()).lines
    cuts = {"this rule": 0.6, "score cut at each risk": None, "treat all": 0, "treat none": 2}
    assert {line.get_label() for line in lines} == set(cuts)
    for line in lines:
        cut = cuts[line.get_label()]
        assert len(line.get_xdata()) > 50
        for risk, benefit in line.get_xydata():
            flags = risks >= (risk if cut is None else cut)
            gain = np.where(sick, 1, -risk / (1 - risk))
            assert benefit == pytest.approx((gain * flags).mean())


def test_rival_curves_differ_in_style_and_mark_their_rules():
    found = phicut.compare(Y, {"_a": SCORES, "b": SCORES.round()}, n_resamples=0)
    ax = phicut.plot.roc(found, ax=Figure().subplots())
    assert len({line.get_linestyle() for line in ax.lines}) == len(ax.get_legend().texts) == 3
    for line in ax.lines[:2]:
        own = found.results[line.get_label().split()[0]].in_sample.metrics
        assert line.get_xydata()[line.get_markevery()].tolist() == [[own["fpr"], own["recall"]]]


@pytest.mark.usefixtures("undrawn")
def test_methods_count_the_rows_that_fit_dropped(cli, tmp_path):
    rows = "".join(f"{at % 2},{at % 2 + at / 50}\n" for at in range(100))
    (file := tmp_path / "rows.csv").write_text(f"y,x\n{rows},1\n,2\n")
    flags = ["--label=y", "--model=logistic", "--drop-missing", "--out=m.skops", "--resamples=0"]
    cli("fit", str(file), *flags, f"--report={tmp_path / 'fit.html'}")
    assert "It excluded 2 further rows" in (tmp_path / "fit.html").read_text("utf-8")
