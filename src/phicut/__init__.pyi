# The public names. Type checkers read this file, and so does `lazy_loader`.

from . import metrics as metrics
from . import plot as plot
from ._api.bayes import bayes_classifier as bayes_classifier
from ._api.calibrate import calibrate as calibrate
from ._api.compare import compare as compare
from ._api.curve import curve as curve
from ._api.evaluate import evaluate as evaluate
from ._api.monitor import monitor as monitor
from ._api.optimize import optimize as optimize
from ._api.prevalence import estimate_prevalence as estimate_prevalence
from ._api.triage import triage as triage
from ._api.tune import tune as tune
from ._errors import InfeasibleError as InfeasibleError
from ._errors import InputError as InputError
from ._estimator.classifier import PlugInClassifier as PlugInClassifier
from ._estimator.saved import SavedModel as SavedModel
from ._estimator.saved import load_model as load_model
from ._estimator.scorer import best_cut_scorer as best_cut_scorer
from ._report.progress import show_progress as show_progress
from ._results.bayes import BayesClassifier as BayesClassifier
from ._results.calibration import Calibration as Calibration
from ._results.comparison import Comparison as Comparison
from ._results.costs import CostEvaluation as CostEvaluation
from ._results.costs import CostTuning as CostTuning
from ._results.curve import Curve as Curve
from ._results.evaluation import Evaluation as Evaluation
from ._results.evaluation import JointEvaluation as JointEvaluation
from ._results.monitoring import Monitoring as Monitoring
from ._results.optimum import Optimum as Optimum
from ._results.prevalence import PrevalenceEstimate as PrevalenceEstimate
from ._results.segment_tuning import SegmentTuning as SegmentTuning
from ._results.triage import Triage as Triage
from ._results.triage import TriageEvaluation as TriageEvaluation
from ._results.tuning import JointTuning as JointTuning
from ._results.tuning import Tuning as Tuning
from ._rules.argmax import MulticlassRule as MulticlassRule
from ._rules.costs import CostRule as CostRule
from ._rules.multilabel import MultilabelRule as MultilabelRule
from ._rules.pair import PairRule as PairRule
from ._rules.segments import SegmentRule as SegmentRule
from ._rules.storage import load_rule as load_rule
from ._rules.threshold import ThresholdRule as ThresholdRule
from ._rules.triage import TriageRule as TriageRule
from .metrics import Metric as Metric

__version__: str
