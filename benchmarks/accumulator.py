"""Counting pixels batch by batch, beside torchmetrics' binned curve and numpy.histogram.

    python benchmarks/accumulator.py [--pixels 1e8] [--batch 1e6]
    python benchmarks/accumulator.py --coverage 300

Each rival counts the same float32 batches in turn, on one thread, and then finds its best MCC. The
rivals get the right range for nothing. The loss is against `phicut.optimize` on all the pixels.
With --coverage it measures the intervals of `tune` on so many sets of correlated pixels instead.
"""

import argparse
import pickle
import time
from collections.abc import Callable

import numpy as np
from harness import print_machine, print_table
from scipy.special import expit, ndtr

import phicut
from phicut.metrics import mcc

THRESHOLDS, BINS = 200, 4096
LAWS: dict[str, tuple[Callable, tuple[float, float]]] = {
    "logits": (lambda z: 3 * z - 6, (-25, 25)),
    "probabilities": (lambda z: expit(3 * z - 6), (0, 1)),
    "crowded near 1": (lambda z: expit(z + 8), (0, 1)),
}


def best_mcc(tp: np.ndarray, fp: np.ndarray, positives: float, negatives: float) -> float:
    return float(mcc(tp, fp, positives - tp, negatives - fp).max())


class Ours:
    def __init__(self, span: tuple[float, float]) -> None:
        self.seen = phicut.Accumulator()

    def update(self, y: np.ndarray, scores: np.ndarray) -> None:
        self.seen.update(y, scores)

    def best(self) -> float:
        self.optimum = self.seen.optimize()
        return self.optimum.value


class NumpyHistogram:
    """Equal bins, which are its fast path, for all the pixels and for the positive ones."""

    def __init__(self, span: tuple[float, float]) -> None:
        self.span, self.counts = span, np.zeros((2, BINS))

    def update(self, y: np.ndarray, scores: np.ndarray) -> None:
        for counts, own in zip(self.counts, (scores, scores[y.view(bool)]), strict=True):
            counts += np.histogram(own, BINS, self.span)[0]

    def best(self) -> float:
        flagged, tp = self.counts[:, ::-1].cumsum(axis=1)
        return best_mcc(tp, flagged - tp, tp[-1], flagged[-1] - tp[-1])


class Torchmetrics:
    def __init__(self, span: tuple[float, float]) -> None:
        import torch
        from torchmetrics.classification import BinaryPrecisionRecallCurve

        torch.set_num_threads(1)
        self.tensor = torch.from_numpy
        self.curve = BinaryPrecisionRecallCurve(thresholds=THRESHOLDS, validate_args=False)

    def update(self, y: np.ndarray, scores: np.ndarray) -> None:
        self.curve.update(self.tensor(scores), self.tensor(y))

    def best(self) -> float:
        (tn, fp), (fn, tp) = self.curve.confmat.double().numpy().transpose(1, 2, 0)
        return best_mcc(tp, fp, tp + fn, fp + tn)


def compare(law: str, pixels: int, batch: int, peer_pixels: int) -> list[list[str]]:
    transform, span = LAWS[law]
    rng = np.random.default_rng(0)
    rivals = {"Accumulator": Ours, "numpy.histogram": NumpyHistogram, "torchmetrics": Torchmetrics}
    rivals = {name: kind(span) for name, kind in rivals.items()}
    seconds, counted = dict.fromkeys(rivals, 0.0), dict.fromkeys(rivals, 0)
    y, scores = np.empty(pixels, np.uint8), np.empty(pixels, np.float32)
    for start in range(0, pixels, batch):
        rows, size = slice(start, start + batch), min(batch, pixels - start)
        y[rows] = rng.random(size, np.float32) < 0.02
        scores[rows] = transform(rng.standard_normal(size, np.float32) + np.float32(2.5) * y[rows])
        for name, rival in rivals.items():
            if name != "torchmetrics" or start < peer_pixels:
                began = time.process_time()
                rival.update(y[rows], scores[rows])
                seconds[name] += time.process_time() - began
                counted[name] += size
    exact = {n: phicut.optimize(y[:n], scores[:n]).value for n in set(counted.values())}
    table, ours = [], rivals["Accumulator"]
    for name, rival in rivals.items():
        began = time.process_time()
        lost = exact[counted[name]] - rival.best()
        seconds[name] = (seconds[name] + time.process_time() - began) / counted[name]
        pace = f"{seconds[name] * 1e9:.1f}", f"{seconds[name] / seconds['Accumulator']:.1f}×"
        table.append([law, name, f"{counted[name]:.0e}", *pace, f"{lost:.1e}", "", ""])
    sizes = f"{ours.seen.nbytes / 1e6:.1f} ({len(pickle.dumps(ours.seen)) / 1e6:.1f})"
    table[0][-2:] = f"{ours.optimum.max_gain:.1e}", sizes
    return table


def coverage(n_images: int, repeats: int) -> list[str]:
    """Each image has its own share of positives, and its own shift of every score."""
    rng, shift, results = np.random.default_rng(0), 0.6, []
    for _ in range(repeats):
        y = rng.random((n_images, 1000)) < rng.uniform(0.01, 0.19, (n_images, 1))
        scores = rng.normal(size=y.shape) + 2 * y + rng.normal(0, shift, (n_images, 1))
        seen = phicut.Accumulator()
        seen.update(y, scores, groups=np.arange(n_images))
        tuned = seen.tune(n_resamples=400)
        recall, fpr = ndtr((np.array([2, 0]) - tuned.rule.threshold) / np.hypot(1, shift))
        truth = float(mcc(0.1 * recall, 0.9 * fpr, 0.1 * (1 - recall), 0.9 * (1 - fpr)))
        low, high = tuned.interval
        results.append([low <= truth <= high, high - low, tuned.estimate - truth])
    covered, widths, errors = np.transpose(results)
    figures = covered.mean(), widths.mean(), 2 * 1.96 * errors.std(), errors.mean()
    return [str(n_images), *(f"{figure:.3f}" for figure in figures)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pixels", type=float, default=1e8)
    parser.add_argument("--batch", type=float, default=1e6)
    parser.add_argument("--peer-pixels", type=float, default=1e7, help="that torchmetrics counts")
    parser.add_argument("--coverage", type=int, metavar="REPEATS")
    given = parser.parse_args()
    if given.coverage:
        head = ["images", "coverage of 95%", "width", "width that the errors need", "bias"]
        print_table(head, (coverage(n_images, given.coverage) for n_images in (30, 400)))
        return
    print_machine("torch", "torchmetrics")
    head = ["scores", "counted by", "pixels", "CPU ns a pixel", "times ours", "MCC lost"]
    sizes = int(given.pixels), int(given.batch), int(given.peer_pixels)
    rows = (row for law in LAWS for row in compare(law, *sizes))
    print_table([*head, "its bound", "state, MB (pickled)"], rows)


if __name__ == "__main__":
    main()
