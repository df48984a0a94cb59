"""Other fields' names for the metrics, and what to say of a name that is none."""

import difflib
import re
from collections.abc import Collection

from phicut._errors import InputError, excerpt, listed

_OTHER_NAMES = {
    "mcc": "matthews_corrcoef matthews phi phi_coefficient",
    "f1": "dice dsc sorensen_dice f_measure f_score f1_score",
    "balanced_accuracy": "bacc",
    "youden": "youden_j youden_index informedness tss true_skill_statistic peirce_skill_score",
    "gmean": "g_mean",
    "hmean": "h_mean",
    "kappa": "cohen_kappa cohens_kappa hss heidke_skill_score",
    "jaccard": "jaccard_index iou tanimoto csi critical_success_index threat_score",
    "precision": "ppv positive_predictive_value",
    "recall": "sensitivity tpr true_positive_rate pod probability_of_detection",
    "specificity": "tnr true_negative_rate",
    "npv": "negative_predictive_value",
    "fpr": "false_positive_rate fall_out fallout pofd",
    "fnr": "false_negative_rate miss_rate",
    "flag_rate": "selection_rate alert_rate",
    "lift": "enrichment enrichment_factor",
    "lr_positive": "lr+ positive_likelihood_ratio",
    "lr_negative": "lr- negative_likelihood_ratio",
    "dor": "diagnostic_odds_ratio",
}
ALIASES = {alias: name for name, others in _OTHER_NAMES.items() for alias in others.split()}

# Names that have no twin here, or that mean different things in different fields.
_ADVICE = {
    "eer|equal_error_rate": "It is the error where fpr equals fnr, and so judges a score and not "
    "a cut. To make the mean of the two least, use 'balanced_accuracy'. To hold one of them, use "
    "a constraint such as 'fnr<=0.05'.",
    "(roc_|pr_)?auc(_roc|_pr)?|auroc|auprc|ap|average_precision|brier(_score)?|log_?loss": "It "
    "judges a score over all cuts, so it cannot choose one. Use 'mcc', 'youden' or 'f1'.",
    "fdr|false_discovery_rate|false_alarm_ratio": "It is 1 - precision, so use 'precision'.",
    "for|false_omission_rate": "It is 1 - npv, so use 'npv'.",
    "error(_rate)?": "It is 1 - accuracy, so use 'accuracy'.",
    "ber|hter|balanced_error_rate": "It is 1 - balanced_accuracy, so use 'balanced_accuracy'.",
    "far|frr|fn?mr|false_(alarm|accept(ance)?|reject(ion)?)_rate|hit_rate": "Fields differ on what "
    "it is a share of. Of the negatives, use 'fpr'; of the positives, 'fnr' or 'recall'; of the "
    "flagged rows, 'precision'.",
    "ratio:.*|disparate_impact": "A ratio between segments cannot be limited, but their "
    "difference can, with a constraint such as 'gap:flag_rate<=0.05'.",
}
_F_BETA = re.compile(r"f(\d(?:\.\d+)?)(?:_score)?")
_SHORTEST_TYPO = 5  # letters: in a shorter name, one letter is the meaning


def usual_name(text: str) -> tuple[str, str]:
    """The catalogue's name for it, and its parameters."""
    name, _, parameters = (part.strip() for part in text.casefold().partition(":"))
    name = re.sub(r"[ -]+(?=\w)", "_", name)
    name = ALIASES.get(name, name)
    if name != "f1" and not parameters and (beta := _F_BETA.fullmatch(name)):
        return "fbeta", beta[1]
    return name, parameters


def unknown_metric(text: str, known: Collection[str]) -> InputError:
    name = ":".join(filter(None, usual_name(text)))
    told = f"Unknown metric {excerpt(text)}."
    for pattern, advice in _ADVICE.items():
        if re.fullmatch(pattern, name):
            return InputError(f"{told} {advice}")
    # Only a slip of the fingers is corrected: a word more or less is another metric.
    if slips := [own for own in (*known, *ALIASES) if _is_slip(name, own)]:
        told += f" Did you mean {slips[0]!r}?"
    return InputError(f"{told} Choose from {listed(known, 30)}.")


def _is_slip(name: str, known: str) -> bool:
    if name[:1] != known[0] or abs(len(name) - len(known)) > 1:
        return False
    if len(known) < _SHORTEST_TYPO:
        return set(name) == set(known)
    return difflib.SequenceMatcher(None, name, known).ratio() >= 0.83
