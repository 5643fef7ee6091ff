"""The functions that tsfresh lacks, against their definitions written out for one series."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, stats
from scipy.fft import dct
from scipy.ndimage import uniform_filter1d

from skactive import TimeSeriesFeatures
from skactive.timeseries.catalogue import CATALOGUE
from skactive.timeseries.functions.kernels import kernel_weights
from skactive.timeseries.functions.shapelets import shapelet_bank
from skactive.timeseries.functions.words import letter_weights


def amplitudes(x):
    return np.abs(np.fft.rfft(x))[1:]


def power(x):
    return amplitudes(x) ** 2 / np.sum(amplitudes(x) ** 2)


def frequencies(x):
    return np.fft.rfftfreq(len(x))[1:]


def spectral_shape(x, attr):
    distribution = stats.rv_discrete(values=(range(len(x) // 2), power(x)))
    variance, skewness, excess = distribution.stats(moments="vsk")
    return {"spread": variance**0.5 / len(x), "skewness": skewness, "kurtosis": excess + 3}[attr]


def band_power(x, band):
    start, stop = (len(x) // 2 * edge**2 // 256 for edge in (band, band + 1))
    return np.log(power(x)[start : max(stop, start + 1)].mean())


def haar(x, level):
    wavelet = np.repeat([1, -1], 2 ** (level - 1)) / 2**level
    return np.convolve(x, wavelet, "valid") if len(x) >= 2**level else np.array([np.nan])


def rms(x):
    return np.sqrt(np.mean(np.square(x)))


def slope(scales, sizes):
    return np.polyfit(np.log(scales), np.log(sizes), 1)[0]


def detrended_fluctuation(x):
    profile, sizes = np.cumsum(x - x.mean()), [2**k for k in range(2, 9) if 2**k <= len(x)]
    windows = [profile[: len(x) // size * size].reshape(-1, size).T for size in sizes]
    errors = [np.polyfit(range(len(w)), w, 1, full=True)[1].sum() / w.size for w in windows]
    return slope(sizes, np.sqrt(errors))


def turns(x):
    return np.count_nonzero(np.diff(np.sign(np.diff(x))))


def katz_dimension(x):
    steps = np.abs(np.diff(x))
    return np.log(steps.sum() / steps.mean()) / np.log(np.abs(x - x[0]).max() / steps.mean())


def long_autocorrelation(x, share):
    lag, z = -(-round(100 * share) * len(x) // 100), stats.zscore(x)
    return np.mean(z[lag:] * z[:-lag])


def hjorth(x, attr):
    mobility = np.diff(x).std() / x.std()
    return mobility if attr == "mobility" else hjorth(np.diff(x), "mobility") / mobility


def interval(view, centred):
    def definition(x, level, part, q):
        x = view(x)
        size = int(np.ceil(len(x) / 2**level))
        start = round((len(x) - size) * part / max(2 ** (level + 1) - 2, 1))
        return np.quantile(x[start : start + size], q) - centred * x[start : start + size].mean()

    return definition


def pooled(measure, of_diff):
    def definition(x, scale, kernel):
        z = stats.zscore(np.diff(x, int(of_diff)))
        dilation = int(max((len(z) - 1) / 8, 1) ** (scale / 5) + 1e-9)
        padded = np.pad(z, 4 * dilation)
        taps = np.array([padded[k * dilation :][: len(z)] for k in range(9)])
        weights = kernel_weights(of_diff)[scale, kernel // 8].astype(float)
        group = np.insert(weights, 4, -weights.sum(axis=1), axis=1) @ taps
        own, mass = group[kernel % 8], np.maximum(group[kernel % 8], 0) ** 2
        return {
            "wins": np.mean((group.argmin(axis=0) == kernel % 8) & (own < 0)),
            "strength": np.mean(np.abs(own) * (group.argmax(axis=0) == kernel % 8)) ** 0.5,
            "positive": np.mean(own > 0),
            "peak": max(own.max(), 0),
            "position": np.average(np.arange(len(z)) + 0.5, weights=mass) / len(z),
        }[measure]

    return definition


def matched(measure, sized):
    def definition(x, scale, shape):
        dilation = int(((len(x) - 1) / 8) ** (0.95 * scale / 7) + 1e-9)
        z = uniform_filter1d(stats.zscore(x), 1 if sized else dilation, mode="nearest")
        windows = sliding_window_view(z, 8 * dilation + 1)[:, ::dilation]
        windows = windows - windows.mean(axis=1, keepdims=True)
        windows /= 1 if sized else np.sqrt(windows.var(axis=1, keepdims=True) + 0.01)
        shapelet = shapelet_bank(sized)[scale, shape]
        distances = np.linalg.norm(windows - shapelet, axis=1)
        return {
            "distance": distances.min(),
            "position": distances.argmin() / len(windows),
            "share": np.mean(distances**2 < 0.8 * shapelet @ shapelet),
        }[measure]

    return definition


def word_share(x, window, scale, alphabet, word):
    dilation = int(max((len(x) - 1) / (window - 1) / 1.5, 1) ** (scale / 3) + 1e-9)
    if len(x) < window:
        return np.nan
    windows = sliding_window_view(stats.zscore(x), (window - 1) * dilation + 1)[:, ::dilation]
    cosines = dct(windows, norm="ortho")[:, 1:7]
    letters = windows @ letter_weights(window)[scale, 1].T if alphabet else cosines
    return np.mean((letters > 1e-4) @ 2 ** np.arange(6)[::-1] == word) ** 0.5


def interval_step(x, step):
    size = int(np.ceil(len(x) / 256))
    start = round((len(x) - 2 * size) * step / 255)
    return np.diff(x[start : start + 2 * size].reshape(2, size).mean(axis=1))[0]


VIEWS = {"": np.array, "diff_": np.diff, "diff2_": lambda x: np.diff(x, 2), "spectrum_": amplitudes}
DEFINITIONS = {
    **{
        f"{name}_{measure}": matched(measure, name == "motif")
        for name in ("shape", "motif")
        for measure in ("distance", "position", "share")
    },
    "word_share": word_share,
    "word_diff_share": lambda x, **setting: word_share(np.diff(x), **setting),
    "interval_step": interval_step,
    "peak_to_peak": np.ptp,
    "interquantile_range": lambda x, q: stats.iqr(x, rng=(100 * q, 100 - 100 * q)),
    "quantile_skewness": lambda x, q: (
        np.quantile(x, [q, 0.5, 1 - q]) @ [1, -2, 1] / np.ptp(np.quantile(x, [q, 1 - q]))
    ),
    "mean_absolute_deviation": lambda x: np.abs(x - x.mean()).mean(),
    "median_absolute_deviation": stats.median_abs_deviation,
    "temporal_centroid": lambda x: np.mean(stats.zscore(x) ** 2 * np.arange(0.5, len(x))) / len(x),
    "quantile_crossing_rate": lambda x, q: np.diff(x > np.quantile(x, q)).mean(),
    "median_abs_change": lambda x: np.median(np.abs(np.diff(x))),
    "turning_rate": lambda x: turns(x) / (len(x) - 2),
    "step_share": lambda x, attr: np.mean(np.sign(np.diff(x)) == (attr == "rising")),
    "hjorth": hjorth,
    "long_autocorrelation": long_autocorrelation,
    "spectral_centroid": lambda x: power(x) @ frequencies(x),
    "spectral_shape": spectral_shape,
    "spectral_rolloff": lambda x, q: frequencies(x)[np.searchsorted(power(x).cumsum(), q)],
    "spectral_peak": lambda x, attr: (power if attr == "share" else frequencies)(x)[
        power(x).argmax()
    ],
    "spectral_entropy": lambda x: stats.entropy(power(x), base=len(x) // 2),
    "spectral_flatness": lambda x: np.log(stats.gmean(power(x)) / power(x).mean()),
    "spectral_slope": lambda x: slope(frequencies(x), power(x)),
    "band_power": band_power,
    "cepstral_coefficient": lambda x, number: fft.dct(
        [band_power(x, band) for band in range(16)], norm="ortho"
    )[number],
    "wavelet_energy": lambda x, level: rms(haar(x, level)),
    "wavelet_sparsity": lambda x, level: np.abs(haar(x, level)).mean() / rms(haar(x, level)),
    "wavelet_entropy": lambda x: stats.entropy(
        [rms(haar(x, level)) ** 2 for level in range(1, 9) if 2**level <= len(x)]
    ),
    "higuchi_dimension": lambda x: (
        -slope(range(1, 9), [np.abs(x[k:] - x[:-k]).mean() / k**2 for k in range(1, 9)])
    ),
    "katz_dimension": katz_dimension,
    "petrosian_dimension": lambda x: (
        np.log(len(x)) / np.log(len(x) ** 2 / (len(x) + 0.4 * turns(x)))
    ),
    "detrended_fluctuation": detrended_fluctuation,
    **{
        f"interval_{name}{'centred_' * centred}quantile": interval(view, centred)
        for name, view in VIEWS.items()
        for centred in (False, True)
    },
    **{
        f"kernel_{'diff_' * of_diff}{measure}": pooled(measure, of_diff)
        for measure in ("wins", "strength", "positive", "peak", "position")
        for of_diff in (False, True)
    },
}


@pytest.mark.parametrize("name", [n for n, f in CATALOGUE.items() if f.source == "skactive"])
def test_matches_its_definition(name):
    rng = np.random.default_rng(0)
    X = [3 + rng.normal(size=n) + 0.3 * rng.normal(size=n).cumsum() for n in (23, 100, 601)]
    settings = CATALOGUE[name].parameters
    columns = range(0, len(settings), 1 if len(settings) < 20 else 7)
    expected = [[DEFINITIONS[name](x, **settings[column]) for column in columns] for x in X]
    table = TimeSeriesFeatures([name]).fit_transform(X)
    np.testing.assert_allclose(table[:, columns], expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "of_noise", "of_walk"),
    [
        ("higuchi_dimension", 2, 1.5),
        ("detrended_fluctuation", 0.5, 1.5),
        ("spectral_slope", 0, -1.8),
    ],
)
def test_textbook_exponents(name, of_noise, of_walk):
    noise = np.random.default_rng(1).normal(size=20_000)
    values = TimeSeriesFeatures([name]).fit_transform([noise, noise.cumsum()])
    np.testing.assert_allclose(values.ravel(), [of_noise, of_walk], atol=0.06)


def test_kernels_never_change():
    """Stored meta models and fitted pipelines rely on the same draw everywhere."""
    first = np.array([1.7640523, 0.4001572, 0.978738, 2.2408932, 1.867558, -0.9772779, 0.9500884])
    first = np.append(first, [-0.1513572, -0.1032189])
    first -= first.mean()
    expected = np.delete(first / np.abs(first).sum(), 4)
    np.testing.assert_allclose(kernel_weights(False)[0, 0, 0], expected, rtol=1e-5)
