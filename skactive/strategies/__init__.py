"""Rules that turn a belief into the next thing to measure."""

from skactive.strategies.acquisition import (
    Acquisition,
    ExpectedImprovement,
    ProbabilityOfImprovement,
    UpperConfidenceBound,
)
from skactive.strategies.base import STRATEGIES, Request, ScoreStrategy, Strategy
from skactive.strategies.baselines import Random
from skactive.strategies.batch import Batch
from skactive.strategies.blends import DensityWeighted, GradientEntropy
from skactive.strategies.correction import ErrorCorrection
from skactive.strategies.coverage import Coverage, UncertainCoverage
from skactive.strategies.disagreement import BALD, KLDisagreement, VoteEntropy
from skactive.strategies.discrimination import ModelDiscrimination
from skactive.strategies.diversity import BADGE, LCMD, CoreSet, TypiClust
from skactive.strategies.epig import EPIG
from skactive.strategies.information import InformationGain
from skactive.strategies.lookahead import (
    ExpectedErrorReduction,
    ExpectedModelChange,
    VarianceReduction,
)
from skactive.strategies.search import Find
from skactive.strategies.space_filling import LatinHypercube, Sobol
from skactive.strategies.thompson import ThompsonSampling
from skactive.strategies.uncertainty import Entropy, LeastConfident, Margin, MaxStd
