"""The realism and shift modules, in the order in which they run. Listing one here adds it to recipes and to ω."""

from factory.realism.bounded import Bounded
from factory.realism.censoring import Censoring
from factory.realism.combinations import Combinations
from factory.realism.counts import Counts
from factory.realism.duplicates import Duplicates
from factory.realism.floors import Floors
from factory.realism.heavy_tails import HeavyTails
from factory.realism.heteroscedastic import Heteroscedastic
from factory.realism.interactions import Interactions
from factory.realism.kumaraswamy import Kumaraswamy
from factory.realism.label_noise import LabelNoise
from factory.realism.missingness import Missingness
from factory.realism.nominal import Nominal
from factory.realism.ordinal import Ordinal
from factory.realism.outliers import Outliers
from factory.realism.projections import Projections
from factory.realism.rescale import Rescale
from factory.realism.subgroups import Subgroups
from factory.realism.target_bounds import TargetBounds
from factory.realism.target_mixture import TargetMixture
from factory.realism.target_noise import TargetNoise
from factory.realism.target_skew import TargetSkew
from factory.realism.volatility import Volatility
from factory.shift.confounding import Confounding
from factory.shift.covariate import Covariate
from factory.shift.regimes import Regimes
from factory.shift.seasonality import Seasonality
from factory.shift.shortcut import Shortcut
from factory.table import Module

# While the target is still a real-valued score.
ON_SCORE: tuple[type[Module], ...] = (
    Rescale,
    Interactions,
    Projections,
    Duplicates,
    Combinations,
    Heteroscedastic,
    Ordinal,
    Nominal,
    Counts,
    Bounded,
    Kumaraswamy,
    HeavyTails,
    Floors,
    Outliers,
    Subgroups,
    Volatility,
    Confounding,
    Seasonality,
)
# Once it is classes, or a standardised regression target.
ON_TARGET: tuple[type[Module], ...] = (
    LabelNoise,
    TargetMixture,
    TargetNoise,
    TargetSkew,
    TargetBounds,
    Censoring,
    Shortcut,
    Covariate,
    Regimes,
    Missingness,  # last, so that the mask describes the stored values
)
MODULES = ON_SCORE + ON_TARGET
