"""Search for the time-series feature functions that suit a model."""

from skactive.selection.classifier import KernelRidgeClassifier
from skactive.selection.collect import collect_meta_data
from skactive.selection.explanation import Explanation
from skactive.selection.pretrained import load_pretrained
from skactive.selection.regressor import KernelForestRegressor
from skactive.selection.scaling import FeatureScaler
from skactive.selection.search import FeatureSetSearch
