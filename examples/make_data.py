"""Write the files that the demo and the docs use into the folder given.

The breast cancer data ship with scikit-learn (Wolberg, Street and Mangasarian, 1995). Their
sites, the compounds, the claims, the payments, the posts, the markets, the traffic, the orders
and the cohort are made up.
"""

import sys
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
from scipy.special import expit
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def scores(folder: Path) -> None:
    data = load_breast_cancer()
    features, malignant = data.data[:, :5], data.target == 0
    tuning, held_out = train_test_split(
        np.arange(len(features)), test_size=0.4, stratify=malignant, random_state=0
    )
    model = make_pipeline(StandardScaler(), LogisticRegression())
    known = features[tuning], malignant[tuning]
    scored = {
        "scores.csv": (tuning, cross_val_predict(model, *known, method="predict_proba")),
        "held_out.csv": (held_out, model.fit(*known).predict_proba(features[held_out])),
    }
    for name, (rows, probabilities) in scored.items():
        diagnosis = np.where(malignant[rows], "malignant", "benign")
        table = {"case": rows, "diagnosis": diagnosis, "risk": probabilities[:, 1].round(4)}
        pl.DataFrame(table).write_csv(folder / name)


def biomarkers(folder: Path) -> None:
    data, book = load_breast_cancer(), openpyxl.Workbook()
    book.active.append(["case", "diagnosis", "radius", "texture", "concavity", "site"])
    for case, (benign, row) in enumerate(zip(data.target, data.data, strict=True)):
        site = "north" if case % 3 else "south"
        book.active.append([case, "benign" if benign else "malignant", *row[[0, 1, 6]], site])
    book.save(folder / "biomarkers.xlsx")


def compounds(folder: Path) -> None:
    rng = np.random.default_rng(0)
    bits = (rng.random((8000, 32)) < 0.2).astype(int)
    active = rng.random(len(bits)) < np.where(bits[:, :3].all(axis=1), 0.6, 0.001)
    table = pl.DataFrame(bits, [f"bit_{at}" for at in range(32)]).select(
        pl.format("C{}", pl.int_range(len(bits))).alias("compound"), pl.all()
    )
    table.with_columns(active=active.astype(int))[:6000].write_csv(folder / "screened.csv")
    table[6000:].write_csv(folder / "library.csv")


def claims(folder: Path) -> None:
    rng = np.random.default_rng(0)
    for name, share, size in (("labelled", 0.25, 3000), ("live", 0.01, 30_000)):
        (folder / name).mkdir(exist_ok=True)
        customer = rng.integers(size // 3, size=size)
        fraud = (rng.random(size) < share)[customer]
        habit = rng.normal(size=size)[customer]
        score = expit(2 * (habit / 2 + rng.normal(size=size) + 3 * fraud) - 4)
        table = pl.DataFrame({"customer": customer, "fraud": fraud, "score": score})
        table = table.drop("fraud") if name == "live" else table
        for at, part in enumerate(table.iter_slices(size // 3)):
            part.write_parquet(folder / name / f"part-{at}.parquet")


def dated_claims(folder: Path) -> None:
    rng = np.random.default_rng(0)
    for name, first in {"claims.csv": "2024-01-01", "later_claims.csv": "2025-01-01"}.items():
        day, size, cover = np.sort(rng.integers(365, size=3000)), *rng.normal(size=(2, 3000))
        table = {
            "reported": np.datetime64(first) + day,
            "amount": np.exp(size + 7).round(2),
            "cover": np.where(cover > 0, "full", "basic"),
            "fraud": (rng.random(len(day)) < expit(size + 2 * (cover > 0) - 4)).astype(int),
        }
        pl.DataFrame(table).write_csv(folder / name)


def payments(folder: Path) -> None:
    rng = np.random.default_rng(0)
    for name in ("payments.csv", "later_payments.csv"):
        odds = rng.normal(-4, 1.8, 5000)
        table = {
            "fraud": (rng.random(len(odds)) < expit(odds)).astype(int),
            "risk": expit(2 * odds).round(6),
            "amount": rng.lognormal(4.5, 1, len(odds)).round(2),
        }
        table["old_risk"] = expit(odds + np.random.default_rng(1).normal(0, 1.5, len(odds))).round(
            6
        )
        pl.DataFrame(table).write_csv(folder / name)


def posts(folder: Path) -> None:
    """Each post was checked for only some of the labels."""
    rng = np.random.default_rng(0)
    for name in ("posts.csv", "later_posts.csv"):
        table = {}
        for label, share in {"spam": 0.2, "abuse": 0.1, "threat": 0.05}.items():
            truth = rng.random(6000) < share
            table[label] = pl.Series(1 * truth).scatter(
                np.flatnonzero(rng.random(6000) < 0.6), None
            )
            table[f"p_{label}"] = pl.Series(expit(rng.normal(3 * truth) - 3).round(4))
        pl.DataFrame(table).write_csv(folder / name)


def deployed(folder: Path) -> None:
    """Fraud becomes more common in March, and in April the honest rows' scores rise."""
    rng = np.random.default_rng(0)

    def month(first: str, share: float, slide: float = 0.0) -> pl.DataFrame:
        fraud = rng.random(5000) < share
        date = np.datetime64(first) + np.sort(rng.integers(28, size=len(fraud)))
        risk = expit(rng.normal(2.5 * fraud + slide * ~fraud) - 3).round(4)
        return pl.DataFrame({"date": date, "fraud": fraud.astype(int), "risk": risk})

    month("2024-12-01", 0.05).write_csv(folder / "december.csv")
    spring = [month(f"2025-0{at + 1}-01", share) for at, share in enumerate([0.05, 0.05, 0.15])]
    pl.concat(spring).drop("fraud").write_csv(folder / "first_quarter.csv")
    month("2025-04-01", 0.05, slide=0.5).drop("fraud").write_csv(folder / "april.csv")


def markets(folder: Path) -> None:
    rng = np.random.default_rng(0)
    for name in ("markets.csv", "later_markets.csv"):
        market = rng.choice(3, 9000, p=[0.6, 0.3, 0.1])
        fraud = rng.random(len(market)) < np.array([0.03, 0.08, 0.05])[market]
        odds = rng.normal(size=len(market)) + 2 * fraud + np.array([-3, -3.5, -2])[market]
        table = {
            "fraud": fraud.astype(int),
            "risk": expit(odds).round(3),
            "market": np.array(["north", "south", "west"])[market],
        }
        pl.DataFrame(table).write_csv(folder / name)


def traffic(folder: Path) -> None:
    """Every row with a risk of 0.3 or more was reviewed, and one in ten of the rest audited."""
    rng = np.random.default_rng(0)
    fraud = rng.random(40_000) < 0.03
    risk = expit(rng.normal(2 * fraud) - 3).round(4)
    chance = np.where(risk >= 0.3, 1, 0.1)
    unlabelled = np.flatnonzero(rng.random(len(risk)) >= chance)
    labels = pl.Series(1 * fraud).scatter(unlabelled, None)
    table = pl.DataFrame({"fraud": labels, "risk": risk, "chance": chance})
    table.write_csv(folder / "traffic.csv")


def orders(folder: Path) -> None:
    """Scores, and two ways in which their labels might come later."""
    rng = np.random.default_rng(0)
    fraud = rng.random(5000) < 0.05
    risk = expit(rng.normal(2 * fraud) - 3).round(4)
    table = pl.DataFrame({"order": np.arange(5000) + 1001, "risk": risk, "fraud": 1 * fraud})
    table.drop("fraud").write_csv(folder / "orders.csv")
    reviewed = (risk >= 0.3) | (rng.random(len(risk)) < 0.2)
    table.filter(reviewed).drop("risk").write_csv(folder / "reviews.csv")
    table.filter(fraud).select("order").write_csv(folder / "chargebacks.csv")


def cohort(folder: Path) -> None:
    rng = np.random.default_rng(0)
    level = rng.normal(size=1500)
    relapse, lost = rng.exponential(4000 * np.exp(-level)), rng.uniform(200, 4000, len(level))
    table = {
        "marker": np.exp(level + 1).round(1),
        "relapsed": (relapse <= lost).astype(int),
        "days": np.ceil(np.minimum(relapse, lost)).astype(int),
    }
    pl.DataFrame(table).write_csv(folder / "cohort.csv")


if __name__ == "__main__":
    target = Path(sys.argv[1])
    target.mkdir(parents=True, exist_ok=True)
    real = scores, biomarkers
    made_up = compounds, claims, dated_claims, payments, posts, deployed, markets, traffic, cohort
    for write in (*real, *made_up, orders):
        write(target)
