"""Confusion-matrix metrics, each a function of ``(tp, fp, fn, tn)``.

>>> from phicut import metrics
>>> float(metrics.mcc(tp=6, fp=1, fn=2, tn=3).round(4))
0.4781
>>> metrics.get("fbeta:2") == metrics.fbeta(2)
True
"""

from phicut.metrics._catalog import (
    accuracy,
    balanced_accuracy,
    cost,
    dor,
    f1,
    fbeta,
    flag_rate,
    fnr,
    fpr,
    get,
    gmean,
    hmean,
    jaccard,
    kappa,
    lift,
    lr_negative,
    lr_positive,
    markedness,
    mcc,
    mcc_from_rates,
    mcc_from_shares,
    net_benefit,
    npv,
    precision,
    recall,
    specificity,
    youden,
)
from phicut.metrics._metric import Metric

__all__ = [
    "Metric",
    "accuracy",
    "balanced_accuracy",
    "cost",
    "dor",
    "f1",
    "fbeta",
    "flag_rate",
    "fnr",
    "fpr",
    "get",
    "gmean",
    "hmean",
    "jaccard",
    "kappa",
    "lift",
    "lr_negative",
    "lr_positive",
    "markedness",
    "mcc",
    "mcc_from_rates",
    "mcc_from_shares",
    "net_benefit",
    "npv",
    "precision",
    "recall",
    "specificity",
    "youden",
]
