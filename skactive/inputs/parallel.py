"""Run independent jobs on joblib's active backend, with a progress bar."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

Item = TypeVar("Item")
Result = TypeVar("Result")


def parallel_map(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int | None = None,
    progress: bool = False,
    description: str | None = None,
    prefer: str | None = None,
    ordered: bool = True,
) -> Iterator[Result]:
    """Yield each ``function(item)`` once it is ready, in the order of ``items`` if ``ordered``."""
    return_as = "generator" if ordered else "generator_unordered"
    if not get_active_backend()[0].supports_return_generator:
        return_as = "list"
    parallel = Parallel(n_jobs=n_jobs, prefer=prefer, return_as=return_as)
    results = parallel(delayed(function)(item) for item in items)
    with progress_bar(progress and len(items) > 0, len(items), description) as bar:
        for result in results:
            yield result
            bar.update()


def progress_bar(show: bool, total: float | None, description: str | None, delay: float = 0) -> Any:
    """A tqdm bar, to use as a context manager."""
    from tqdm.auto import tqdm  # looks for a notebook on import

    return tqdm(total=total, desc=description, disable=not show, delay=delay)
