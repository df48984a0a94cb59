import pytest

from phicut import InputError, ThresholdRule, TriageRule, WrittenRule, parse_rule
from phicut._rules.parsing import looks_written


@pytest.mark.parametrize(
    "name", ["crp", "CRP (mg/L)", "signs and symptoms", "p(y=1)", "Youden's J", "age>60", "(%) fat"]
)
def test_a_lone_cut_takes_any_name_with_or_without_quotes(name):
    wanted = ThresholdRule(0.5, "lower", score_column=name)
    assert parse_rule(f"{name} <= 0.5") == parse_rule(f'("{name}"≤.5)') == wanted
    assert wanted.predict({"other": [1, 0], name: [0, 1]}).tolist() == [1, 0]


def test_and_binds_before_or_and_the_spelling_plays_no_part():
    rule = parse_rule("a>=1 or b<2 and c==Yes")
    same = parse_rule("((`c` = 'yes') AND b < 2.0) Or a => 1")
    assert (rule, hash(rule)) == (same, hash(same))
    assert rule != parse_rule("(a>=1 or b<2) and c==Yes")
    assert parse_rule("c=yes and a>=1") == WrittenRule("a>=1 and c==yes")


def test_the_sentence_can_be_read_back():
    rule = parse_rule("""'a "b"'>0.3 and ("or"!='<20 mm' or x<=-1e-9)""")
    assert parse_rule(str(rule).removeprefix("Predict 1 when ").rpartition(";")[0]) == rule


def test_a_pair_of_cuts_keeps_each_limit_on_its_own_side():
    assert parse_rule("rule out t<5, rule in t>=52") == TriageRule(5, 52, score_column="t")
    low = parse_rule("Rule in hb<7 and rule out hb>=10")
    assert low.predict([6.9, 7, 9.9, 10]).tolist() == [1, "undecided", "undecided", 0]
    with pytest.raises(InputError, match="both out and in"):
        parse_rule("rule out t<=5, rule in t>=5")


@pytest.mark.parametrize(
    ("marked", "told"),
    [
        ("a>1 [HERE] b>2", "Only 'and' or 'or'"),
        ("a>1 [HERE] & b>2", "Only 'and' or 'or'"),
        ("a>1 or [HERE]", "name should come"),
        ("a>1 or [HERE] (b>2", "never closed"),
        ("a>1 or b>2 [HERE] )", "closes none"),
        ("a>1 or b== [HERE] 'x", "quote is never closed"),
        ("a>1 or heart [HERE] rate>2", "in quotes"),
        ("a>1 or fever [HERE]", "fever==yes"),
        ("a>1 or b== [HERE] ''", "value should come"),
        ("a>= [HERE] 90mg", "no unit"),
        ("a>= [HERE] nan", "number should come"),
        ("5<= [HERE] t<52", "rule out x<5"),
        ("a>1 or [HERE] not b>2", "opposite"),
        ("rule out a<1, rule in [HERE] b>2", "one column"),
        ("rule out a<1 [HERE]", "pair of cuts"),
        ("a>1 or open [HERE] ('x')==1", "should come here"),
    ],
)
def test_a_mistake_is_pointed_at(marked, told):
    with pytest.raises(InputError, match=told) as caught:
        parse_rule(marked.replace("[HERE]", ""))
    assert repr(marked) in str(caught.value)


def test_text_past_a_limit_is_refused():
    assert parse_rule("(" * 12 + "a>=1" + ")" * 12) == parse_rule("a>=1".ljust(2000))
    for text, told in [("(" * 13 + "a>1" + ")" * 13, "12 deep"), ("(" * 10**6, "limit is 2,000")]:
        with pytest.raises(InputError, match=told):
            parse_rule(text)


def test_a_path_with_an_equals_sign_is_no_rule():
    assert not looks_written("month=3/rule.json")
    assert all(map(looks_written, ["fever=yes", "dose==0.5", "a>1"]))
