"""Series input, readers, the feature catalogue, extraction and meta-features."""

from skactive.timeseries.catalogue import feature_catalogue
from skactive.timeseries.describe import describe_dataset, describe_table
from skactive.timeseries.frames import series_from_frame
from skactive.timeseries.function import FeatureFunction
from skactive.timeseries.function_statistics import describe_functions
from skactive.timeseries.readers import read_timeseries
from skactive.timeseries.transformer import TimeSeriesFeatures
from skactive.timeseries.windows import make_windows
