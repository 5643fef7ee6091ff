"""Choose what to measure next, and prove that it beats choosing at random."""

from skactive.base import *  # noqa: F403
from skactive.design.classical import *  # noqa: F403
from skactive.design.sequential import *  # noqa: F403
from skactive.design.warm import *  # noqa: F403
from skactive.evaluation import *  # noqa: F403
from skactive.learning import *  # noqa: F403
from skactive.meta import *  # noqa: F403
from skactive.models.bayesian import *  # noqa: F403
from skactive.models.gp import *  # noqa: F403
from skactive.selection import *  # noqa: F403
from skactive.spaces import *  # noqa: F403
from skactive.strategies import *  # noqa: F403
from skactive.timeseries import *  # noqa: F403

__version__ = "0.1.0"
