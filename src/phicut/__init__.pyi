# The public names. Type checkers read this file, and so does `lazy_loader`.

from . import metrics as metrics
from . import plot as plot
from ._calibration.calibrate import calibrate as calibrate
from ._calibration.result import Calibration as Calibration
from ._classes.bayes import BayesClassifier as BayesClassifier
from ._classes.bayes import bayes_classifier as bayes_classifier
from ._classes.result import JointEvaluation as JointEvaluation
from ._classes.result import JointTuning as JointTuning
from ._compare.compare import compare as compare
from ._compare.result import Comparison as Comparison
from ._costs.result import CostEvaluation as CostEvaluation
from ._costs.result import CostTuning as CostTuning
from ._errors import InfeasibleError as InfeasibleError
from ._errors import InputError as InputError
from ._estimator.classifier import PlugInClassifier as PlugInClassifier
from ._estimator.saved import SavedModel as SavedModel
from ._estimator.saved import load_model as load_model
from ._estimator.scorer import best_cut_scorer as best_cut_scorer
from ._evaluate import evaluate as evaluate
from ._monitor.monitor import monitor as monitor
from ._monitor.prevalence import estimate_prevalence as estimate_prevalence
from ._monitor.result import Monitoring as Monitoring
from ._monitor.result import PrevalenceEstimate as PrevalenceEstimate
from ._report.progress import show_progress as show_progress
from ._rules.argmax import MulticlassRule as MulticlassRule
from ._rules.costs import CostRule as CostRule
from ._rules.multilabel import MultilabelRule as MultilabelRule
from ._rules.pair import PairRule as PairRule
from ._rules.segments import SegmentRule as SegmentRule
from ._rules.storage import load_rule as load_rule
from ._rules.threshold import ThresholdRule as ThresholdRule
from ._rules.triage import TriageRule as TriageRule
from ._segments.result import SegmentTuning as SegmentTuning
from ._threshold.curve import Curve as Curve
from ._threshold.curve import curve as curve
from ._threshold.optimize import Optimum as Optimum
from ._threshold.optimize import optimize as optimize
from ._threshold.result import Evaluation as Evaluation
from ._threshold.result import Tuning as Tuning
from ._triage.result import Triage as Triage
from ._triage.result import TriageEvaluation as TriageEvaluation
from ._triage.triage import triage as triage
from ._tune import tune as tune
from .metrics import Metric as Metric

__version__: str
