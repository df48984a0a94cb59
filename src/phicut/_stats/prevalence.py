"""The share of positives among unlabelled scores, from how the two classes' scores fall."""

from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._stats.binomial import normal_quantile
from phicut._stats.candidates import expit, quantile_cells
from phicut._stats.options import Options
from phicut._stats.study import Study

_CANDIDATES = np.concatenate([[0], expit(np.linspace(-14, 14, 14_001)), [1]])  # from about 1e-6
_ROWS_OF_A_BIN, _MOST_BINS = 8, 16  # χ² needs several rows of the rarer class in each bin


class Mixture(NamedTuple):
    """The share of positives that best explains the new scores, and how well it does."""

    share: float
    interval: tuple[float, float]
    fit: float  # the p-value of the hypothesis that some mixture made the new scores
    unexplained: float  # the share of the new scores that would have to move for it to fit


def fit_mixture(study: Study, new_scores: Array, options: Options) -> Mixture:
    """Minimise χ² between the new scores' histogram and a mixture of the classes' own.

    Its variances count the sampling error of all three histograms.
    """
    from scipy.special import chdtrc

    source, sizes = study.source, study.row_sizes
    cells = quantile_cells(source, sizes.sum())
    n_bins = int(np.clip(sizes.min() // _ROWS_OF_A_BIN, 3, _MOST_BINS))
    cells = cells.join(cells.balanced_starts(n_bins))
    cuts = cells.thresholds("higher", source.dtype)[1:-1].astype(np.float64)
    new = np.bincount(np.searchsorted(cuts, new_scores, side="right"), minlength=len(cells))
    shares = cells.mass / cells.mass.sum(axis=1, keepdims=True)
    rows = study.effective_rows(cells)
    one_row = 1 / sizes[:, None]
    variances = np.divide(shares**2, rows, out=np.zeros_like(shares), where=rows > 0)
    variances += one_row**2 / 2  # a bin that a class missed is not certain to be empty

    weights = np.column_stack([1 - _CANDIDATES, _CANDIDATES])
    expected, size = weights @ shares, len(new_scores)
    spread = weights**2 @ variances + (expected + 0.5 / size) / size
    misfit = ((new / size - expected) ** 2 / spread).sum(axis=1)
    inside = _CANDIDATES[misfit <= misfit.min() + normal_quantile(options.confidence) ** 2]
    # Two bins leave no degree of freedom, so only a misfit at about the 0.001 level counts.
    fit = chdtrc(len(cells) - 2, misfit.min()) if len(cells) > 2 else misfit.min() < 11
    share, low, high = map(float, (_CANDIDATES[misfit.argmin()], inside[0], inside[-1]))
    unexplained = abs(new / size - expected[misfit.argmin()]).sum() / 2
    return Mixture(share, (low, high), float(fit), float(unexplained))
