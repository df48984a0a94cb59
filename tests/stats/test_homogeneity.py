"""The test of two samples, against SciPy's, and tables that are counted batch by batch."""

import functools
import operator

import numpy as np
import pytest
from scipy.stats import chi2_contingency

from phicut._stats.design import StudyDesign
from phicut._stats.homogeneity import design_effect, p_value, shares_of

RNG = np.random.default_rng(0)
CELLS, OTHERS = RNG.integers(5, size=6000), RNG.integers(5, size=4000)


def test_independent_rows_get_the_likelihood_ratio_test():
    tables = [StudyDesign().tabulate(cells, (1, 5)) for cells in (CELLS, OTHERS)]
    known = chi2_contingency([table.mass[0] for table in tables], lambda_="log-likelihood")
    assert p_value(*map(shares_of, tables)) == pytest.approx(known.pvalue, abs=1e-3)


@pytest.mark.parametrize("streamed", [False, True])
def test_ten_copies_of_each_row_have_a_design_effect_of_ten(streamed):
    design, cells = StudyDesign(groups=np.arange(1000).repeat(10)), CELLS[:1000].repeat(10)
    if streamed:
        table = design.tabulate_batch(cells, (1, 5)).completed()
    else:
        table = design.tabulate(cells, (1, 5))
    shares = shares_of(table)
    assert design_effect([shares], shares.shares[None]).scale == pytest.approx(10, rel=0.2)


def test_batches_add_up_to_the_whole():
    weights, groups = np.exp(np.sin(np.arange(6000))), np.arange(6000) % 700
    design = StudyDesign(weights=weights, groups=groups)
    batches = np.split(np.arange(6000), [0, 3, 2000])
    parts = [design.of_rows(rows).tabulate_batch(CELLS[rows], (1, 5)) for rows in batches]
    total = functools.reduce(operator.add, parts)
    kish = np.bincount(CELLS, weights) ** 2 / np.bincount(CELLS, weights**2)
    assert total.completed().rows[0] == pytest.approx(kish)
    assert total.by_bucket == pytest.approx(design.tabulate_batch(CELLS, (1, 5)).by_bucket)
