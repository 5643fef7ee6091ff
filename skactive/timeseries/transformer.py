"""The scikit-learn transformer from series to features."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skactive.inputs import Array, Floats, Rows, check_choice, listing, paired
from skactive.inputs.identity import row_ids
from skactive.timeseries.extraction import extract, extract_pairs
from skactive.timeseries.pairs import PAIR_FUNCTIONS
from skactive.timeseries.panel import Panel, check_series
from skactive.timeseries.settings import KNOWN, Functions, Source, resolve_sources, to_settings
from skactive.timeseries.static import StaticColumns


class _Container(TransformerMixin):
    """Puts a finished table into the container that ``set_output`` asks for."""

    def transform(self, X: Rows) -> Rows:
        return X

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        raise NotImplementedError


class TimeSeriesFeatures(_Container, BaseEstimator):
    """Turn each series into a row of features.

    A row depends on its series alone: ``fit`` learns nothing but the channels, and the levels of
    any static columns. NaN at either end of a series is padding, and gaps inside it are bridged by
    straight lines. A feature that is undefined for a series is NaN.

    Parameters
    ----------
    functions : list, dict or None, default=None
        None is the default catalogue (see :func:`feature_catalogue`). A list holds names of ours or
        of any tsfresh calculator, functions of one series, or :class:`FeatureFunction` objects.
        A dict is tsfresh's ``default_fc_parameters`` or ``kind_to_fc_parameters``. A function of
        pairs runs on all pairs of channels, or on those that key such a dict, as ``("a", "b")``.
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
        The name of the function behind each column, or "static".
    sources_ : dict
        The same for each channel, and for each pair that has any.
    blocks_ : DataFrame
        The table's layout, from left to right: the ``source``, which is a channel, a pair or a
        static column, the ``function``, its ``family`` and its number of ``columns``.
    channel_names_, used_channels_ : list of str
        All channels, and those that any function reads.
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
        self.sources_ = resolve_sources(self.functions, names)
        self._static = StaticColumns(panel.static)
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
        if (
            isinstance(table := super().transform(self.table(panel)), pd.DataFrame)
            and row_ids(X) is not None
        ):
            table.index = X.index if isinstance(X, pd.DataFrame | pd.Series) else row_ids(X)
        return table

    def table(self, panel: Panel) -> Floats:
        """Compute the features as an array, whatever ``set_output`` says.

        Parameters
        ----------
        panel : Panel
            Validated series.

        Returns
        -------
        ndarray of shape (n, n_features_out)
            NaN where a value is undefined.
        """
        panel, names = self.aligned(panel), self.channel_names_
        functions = [list(self.sources_[name].values()) for name in names]
        parts = [extract(panel, functions, self.n_jobs, self.progress)]
        pairs = list(self.sources_.items())[len(names) :]
        for shared, group in groupby(pairs, key=lambda item: list(item[1].values())):
            places = np.array([[names.index(name) for name in pair] for pair, _ in group])
            if shared:
                parts.append(extract_pairs(panel, places, shared).reshape(len(panel), -1))
        if self._static.levels:
            parts.append(self._static.encode(panel.static, len(panel)))
        return np.hstack(parts) if parts[1:] else parts[0]

    def aligned(self, panel: Panel) -> Panel:
        """Put the channels in the order of ``channel_names_``.

        Parameters
        ----------
        panel : Panel
            Validated series.

        Returns
        -------
        Panel
            The same series.
        """
        if panel.n_channels != self.n_channels_:
            raise ValueError(
                f"X has {panel.n_channels} channels, but the series in fit had {self.n_channels_}."
            )
        return panel.ordered(self._channels)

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
        names = [
            f"{source if isinstance(source, str) else '&'.join(source)}__{column}"
            for source, functions in self.sources_.items()
            for function in functions.values()
            for column in function.columns
        ]
        return np.array(names + list(map("__".join, self._static.columns())), dtype=object)

    @property
    def functions_(self) -> Functions:
        return {name: f for functions in self.sources_.values() for name, f in functions.items()}

    @property
    def used_channels_(self) -> list[str]:
        used = {name for s, f in self.sources_.items() if f for name in np.atleast_1d(s).tolist()}
        return [name for name in self.channel_names_ if name in used]

    @property
    def blocks_(self) -> pd.DataFrame:
        rows = [
            (source, f.name, f.family, f.n_columns)
            for source, functions in self.sources_.items()
            for f in functions.values()
        ]
        rows += [(source, "static", "static", 1) for source, _ in self._static.columns()]
        return pd.DataFrame(rows, columns=["source", "function", "family", "columns"])

    @property
    def column_functions_(self) -> Array:
        blocks = self.blocks_
        return blocks["function"].to_numpy(str).repeat(blocks["columns"])

    def select(self, names: Iterable[str] | Mapping[Source, Iterable[str]]) -> Self:
        """Return a fitted copy that computes only the named functions, in their present order.

        Parameters
        ----------
        names : iterable of str, or dict
            Among ``functions_``; or such names for each channel and pair that is to be kept. Any
            pair may be given the functions of pairs.

        Returns
        -------
        TimeSeriesFeatures
            The copy.
        """
        check_is_fitted(self)
        known = self.functions_ | PAIR_FUNCTIONS
        wanted = names if isinstance(names, Mapping) else dict.fromkeys(self.sources_, tuple(names))
        sources: dict[Source, Functions] = {name: {} for name in self.channel_names_}
        for source, listed in wanted.items():
            chosen = {check_choice(name, "A selected function", known) for name in listed}
            for channel in source if isinstance(source, tuple) else [source]:
                check_choice(channel, "A selected channel", self.channel_names_)
            offered = self.sources_.get(source, PAIR_FUNCTIONS)
            if kept := {name: f for name, f in offered.items() if name in chosen}:
                sources[source] = kept
        if not any(sources.values()):
            raise ValueError("Select at least one function.")
        selection = clone(self)  # which copies what set_output asked for
        vars(selection).update(vars(self) | vars(selection))
        selection.sources_ = sources
        if selection._channels_agree():
            kept = selection.functions_
            selection.functions = [name if KNOWN.get(name) is f else f for name, f in kept.items()]
        else:
            selection.functions = {source: to_settings(kept) for source, kept in sources.items()}
        return selection

    def to_tsfresh(self) -> dict[Any, Any]:
        """Export the functions as settings for ``tsfresh.extract_features``.

        The result is its ``default_fc_parameters``, or its ``kind_to_fc_parameters`` if the
        channels have different functions. Functions that tsfresh lacks are keyed by callables,
        which it runs. The dict also goes back in as ``functions``. tsfresh has no features of
        pairs and skips those entries, which a warning says.

        Returns
        -------
        dict
            The settings.
        """
        check_is_fitted(self)
        if self._channels_agree():
            return to_settings(self.functions_)
        if pairs := list(self.sources_)[self.n_channels_ :]:
            warnings.warn(
                f"tsfresh takes one channel at a time, so it will skip the pairs {listing(pairs)}.",
                stacklevel=2,
            )
        return {source: to_settings(functions) for source, functions in self.sources_.items()}

    def _channels_agree(self) -> bool:
        first, *others = self.sources_.values()
        return all(functions == first for functions in others)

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
