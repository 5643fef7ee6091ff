"""Series input, readers, the feature catalogue, extraction and meta-features."""

from skactive.timeseries.catalogue import feature_catalogue
from skactive.timeseries.function import FeatureFunction
from skactive.timeseries.transformer import TimeSeriesFeatures

__all__ = ["FeatureFunction", "TimeSeriesFeatures", "feature_catalogue"]
