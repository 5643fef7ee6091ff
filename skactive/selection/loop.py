"""Run trials in rounds, dropping poor sets early where trials are slow."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from skactive.inputs import Floats
from skactive.selection.samplers import Choices, Sampler
from skactive.selection.trials import Candidate, Trials

#: Slow trials are proposed this many at a time whatever ``n_jobs`` is, so results never differ.
ROUND_SIZE = 4


@dataclass(frozen=True, eq=False)
class Trial:
    """A finished trial. The folds that a dropped one never ran are NaN in ``fold_scores``."""

    candidate: Candidate
    score: float
    fold_scores: Floats
    finished_at: float

    @property
    def dropped(self) -> bool:
        return bool(np.isnan(self.fold_scores).any())


def run_trials(
    sampler: Sampler, trials: Trials, n_folds: int, n_iter: int, deadline: float, may_drop: bool
) -> Iterator[Trial]:
    """Yield trials in the order tried, up to a count or a ``time.monotonic`` deadline."""
    round_size = ROUND_SIZE if trials.is_slow else 1
    n_early = (n_folds + 1) // 3 if trials.is_slow and may_drop else 0
    complete: list[Trial] = []
    n_done = 0
    while n_done < n_iter and (not n_done or time.monotonic() < deadline):
        candidates = sampler.propose(min(round_size, n_iter - n_done))
        if not candidates:
            return
        scores = np.full((len(candidates), n_folds), np.nan)
        if n_early and len(complete) >= 2 * ROUND_SIZE:
            means = _race(trials, candidates, scores, n_early, complete)
        else:
            scores[:] = _finite(trials.score(candidates, range(n_folds)))
            means = scores.mean(axis=1)
        for candidate, mean, fold_scores in zip(candidates, means, scores, strict=True):
            trial = Trial(candidate, float(mean), fold_scores, time.monotonic())
            sampler.observe(candidate, trial.score)
            if n_early and not trial.dropped:
                complete.append(trial)
            n_done += 1
            yield trial


def tabulate(trials: list[Trial], choices: Choices, started: float) -> dict[str, Any]:
    """Lay trials out as scikit-learn's searches lay out ``cv_results_``."""
    fold_scores = np.array([trial.fold_scores for trial in trials])
    features = [choices.named(trial.candidate.chosen) for trial in trials]
    return {
        "mean_test_score": np.array([trial.score for trial in trials]),
        "std_test_score": np.nanstd(fold_scores, axis=1),
        **{f"split{fold}_test_score": scores for fold, scores in enumerate(fold_scores.T)},
        "features": features,
        "n_features": np.array([len(names) for names in features]),
        "params": [choices.settings[trial.candidate.setting] for trial in trials],
        "dropped": np.isnan(fold_scores).any(axis=1),
        "elapsed_time": np.array([trial.finished_at - started for trial in trials]),
    }


def _race(
    trials: Trials, candidates: list[Candidate], scores: Floats, n_early: int, complete: list[Trial]
) -> Floats:
    """Fill in ``scores``, past the early folds only for sets that could still beat the best.

    A dropped set's mean is estimated with the complete trials' mean on the later folds.
    """
    n_folds = scores.shape[1]
    past = np.array([trial.fold_scores for trial in complete])
    later = past[:, n_early:].sum(axis=1)
    scores[:, :n_early] = _finite(trials.score(candidates, range(n_early)))
    early = scores[:, :n_early].sum(axis=1)
    hopeful = np.flatnonzero(early + later.max() >= past.sum(axis=1).max() - 1e-12)
    means = (early + later.mean()) / n_folds
    if hopeful.size:
        rest = trials.score([candidates[at] for at in hopeful], range(n_early, n_folds))
        scores[hopeful, n_early:] = _finite(rest)
        means[hopeful] = scores[hopeful].mean(axis=1)
    return np.asarray(means)


def _finite(scores: Floats) -> Floats:
    if not np.isfinite(scores).all():
        raise ValueError(
            f"The scorer gave {scores[~np.isfinite(scores)][0]} on a fold, so trials cannot be "
            "compared. If it needs every class in every fold, use fewer folds."
        )
    return scores
