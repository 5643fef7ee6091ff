"""The scikit-learn transformer from series to features."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skactive.inputs import Array, Floats, Rows, check_choice, paired
from skactive.inputs.identity import row_ids
from skactive.timeseries.catalogue import CATALOGUE
from skactive.timeseries.extraction import extract
from skactive.timeseries.panel import Panel, check_series
from skactive.timeseries.settings import Functions, resolve_channels, to_settings


class _Container(TransformerMixin):
    """Puts a finished table into the container that ``set_output`` asks for."""

    def transform(self, X: Rows) -> Rows:
        return X

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        raise NotImplementedError


class TimeSeriesFeatures(_Container, BaseEstimator):
    """Turn each series into a row of features.

    A row depends on its series alone: ``fit`` learns nothing but the number of channels. NaN at
    either end of a series is padding, and gaps inside it are bridged by straight lines. A feature
    that is undefined for a series is NaN.

    Parameters
    ----------
    functions : list, dict or None, default=None
        None is the default catalogue (see :func:`feature_catalogue`). A list holds names of ours or
        of any tsfresh calculator, functions of one series, or :class:`FeatureFunction` objects.
        A dict is tsfresh's ``default_fc_parameters`` or ``kind_to_fc_parameters``.
    n_jobs : int, default=None
        Number of workers; -1 uses every processor.
    channel_names : list of str, default=None
        The first part of the column names. By default those that the series carry;
        without any, a lone channel is ``value``, and several are ``dim_0``, ``dim_1`` and so on.
    progress : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    functions_ : dict of str to FeatureFunction
        The functions that are computed, by name.
    column_functions_ : ndarray of str
        The name of the function behind each column.
    channel_names_ : list of str
    n_channels_ : int
    n_features_in_ : int
        The length of the longest series seen in ``fit``. Later series may have any length.

    Examples
    --------
    >>> from skactive import TimeSeriesFeatures
    >>> features = TimeSeriesFeatures({"mean": None, "quantile": [{"q": 0.75}]})
    >>> features.fit_transform([[1, 2, 3], [0, 4, 0, 4, 2]])
    array([[2. , 2.5],
           [2. , 4. ]])
    >>> features.get_feature_names_out().tolist()
    ['value__mean', 'value__quantile__q_0.75']
    """

    def __init__(
        self,
        functions: Any = None,
        n_jobs: int | None = None,
        *,
        channel_names: Sequence[str] | None = None,
        progress: bool = False,
    ) -> None:
        self.functions = functions
        self.n_jobs = n_jobs
        self.channel_names = channel_names
        self.progress = progress

    def fit(self, X: Rows, y: Any = None) -> Self:
        """Look up the functions and count the channels of ``X``; ``y`` is ignored.

        Parameters
        ----------
        X : array of shape (n, length) or (n, channels, length), or list
            The series; in a list, each has the shape (length,) or (channels, length).
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit(check_series(X), X, y)

    def _fit(self, panel: Panel, X: Rows, y: Any) -> Self:
        if paired(X, y) is not y:  # the steps after this one would pair them by position
            raise ValueError(
                "y has the ids of the series in another order. Pass y.loc[X.ids], or let "
                "series_from_frame(labels=y) order it."
            )
        names, self._channels = self._name_channels(panel), panel.channels
        if panel.channels is not None and set(names) == set(map(str, panel.channels)):
            self._channels = tuple(sorted(panel.channels, key=lambda name: names.index(str(name))))
        self._by_channel = resolve_channels(self.functions, names)
        self.channel_names_ = names
        self.n_channels_ = panel.n_channels
        self.n_features_in_ = int((panel.starts + panel.lengths).max())
        return self

    def transform(self, X: Rows) -> Floats:
        """Compute the features, one row for each series.

        Parameters
        ----------
        X : array of shape (n, length) or (n, channels, length), or list
            The series; in a list, each has the shape (length,) or (channels, length).

        Returns
        -------
        ndarray of shape (n, n_features_out)
            NaN where a value is undefined.
        """
        check_is_fitted(self)
        return self._extract(check_series(X), X)

    def fit_transform(self, X: Rows, y: Any = None) -> Floats:
        """Fit and transform, validating the series only once.

        Parameters
        ----------
        X : array of shape (n, length) or (n, channels, length), or list
            The series; in a list, each has the shape (length,) or (channels, length).
        y : None
            Ignored.

        Returns
        -------
        ndarray of shape (n, n_features_out)
            NaN where a value is undefined.
        """
        panel = check_series(X)
        return self._fit(panel, X, y)._extract(panel, X)

    def _extract(self, panel: Panel, X: Rows) -> Floats:
        if panel.n_channels != self.n_channels_:
            raise ValueError(
                f"X has {panel.n_channels} channels, but the series in fit had {self.n_channels_}."
            )
        functions = [list(channel.values()) for channel in self._by_channel]
        table = extract(panel.ordered(self._channels), functions, self.n_jobs, self.progress)
        if isinstance(table := super().transform(table), pd.DataFrame) and row_ids(X) is not None:
            table.index = X.index if isinstance(X, pd.DataFrame | pd.Series) else row_ids(X)
        return table

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the columns ``channel__function__parameters``; ``input_features`` is ignored.

        Parameters
        ----------
        input_features : None
            Ignored.

        Returns
        -------
        ndarray of str of shape (n_features_out,)
            The names.
        """
        check_is_fitted(self)
        channels = zip(self.channel_names_, self._by_channel, strict=True)
        names = [f"{c}__{n}" for c, chosen in channels for f in chosen.values() for n in f.columns]
        return np.array(names, dtype=object)

    @property
    def functions_(self) -> Functions:
        return {name: f for channel in self._by_channel for name, f in channel.items()}

    @property
    def column_functions_(self) -> Array:
        functions = [function for channel in self._by_channel for function in channel.values()]
        names = np.array([function.name for function in functions])
        return names.repeat([function.n_columns for function in functions])

    def select(self, names: Iterable[str]) -> Self:
        """Return a fitted copy that computes only the named functions, in their present order.

        Parameters
        ----------
        names : iterable of str
            Among ``functions_``.

        Returns
        -------
        TimeSeriesFeatures
            The copy.
        """
        check_is_fitted(self)
        known = self.functions_
        chosen = {check_choice(name, "A selected function", known) for name in names}
        if not chosen:
            raise ValueError("Select at least one function.")
        selection: Self = clone(self)
        selection.channel_names_, selection._channels = list(self.channel_names_), self._channels
        selection.n_channels_, selection.n_features_in_ = self.n_channels_, self.n_features_in_
        selection._by_channel = [{n: c[n] for n in c if n in chosen} for c in self._by_channel]
        if selection._channels_agree():
            kept = selection.functions_.items()
            selection.functions = [name if CATALOGUE.get(name) is f else f for name, f in kept]
        else:
            selection.functions = selection.to_tsfresh()
        return selection

    def to_tsfresh(self) -> dict[Any, Any]:
        """Export the functions as settings for ``tsfresh.extract_features``.

        The result is its ``default_fc_parameters``, or its ``kind_to_fc_parameters`` if the
        channels have different functions. Functions that tsfresh lacks are keyed by callables,
        which it runs. The dict also goes back in as ``functions``.

        Returns
        -------
        dict
            The settings.
        """
        check_is_fitted(self)
        if self._channels_agree():
            return to_settings(self.functions_)
        return dict(zip(self.channel_names_, map(to_settings, self._by_channel), strict=True))

    def _channels_agree(self) -> bool:
        return all(channel == self._by_channel[0] for channel in self._by_channel)

    def _name_channels(self, panel: Panel) -> list[str]:
        n_channels = panel.n_channels
        given = panel.channels if self.channel_names is None else self.channel_names
        if given is None:
            return ["value"] if n_channels == 1 else [f"dim_{c}" for c in range(n_channels)]
        names = [given] if isinstance(given, str) else [str(name) for name in given]
        if len(names) != n_channels or len(set(names)) != n_channels:
            raise ValueError(f"channel_names needs {n_channels} different names; got {names}.")
        return names

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = True
        return tags
