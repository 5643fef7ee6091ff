"""Learn from past tasks where a new search should start. This layer sees tables only."""

from skactive.meta.tasks import PastTask
from skactive.meta.warm_start import MetaWarmStart
