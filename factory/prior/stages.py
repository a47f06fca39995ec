"""The realism and shift modules, in the order in which they run. Listing one here adds it to recipes and to ω."""

from factory.prior.realism.bounded import Bounded
from factory.prior.realism.censoring import Censoring
from factory.prior.realism.combinations import Combinations
from factory.prior.realism.counts import Counts
from factory.prior.realism.duplicates import Duplicates
from factory.prior.realism.floors import Floors
from factory.prior.realism.heavy_tails import HeavyTails
from factory.prior.realism.heteroscedastic import Heteroscedastic
from factory.prior.realism.interactions import Interactions
from factory.prior.realism.kumaraswamy import Kumaraswamy
from factory.prior.realism.label_noise import LabelNoise
from factory.prior.realism.missingness import Missingness
from factory.prior.realism.nominal import Nominal
from factory.prior.realism.ordinal import Ordinal
from factory.prior.realism.outliers import Outliers
from factory.prior.realism.projections import Projections
from factory.prior.realism.rescale import Rescale
from factory.prior.realism.subgroups import Subgroups
from factory.prior.realism.target_bounds import TargetBounds
from factory.prior.realism.target_mixture import TargetMixture
from factory.prior.realism.target_noise import TargetNoise
from factory.prior.realism.target_skew import TargetSkew
from factory.prior.realism.volatility import Volatility
from factory.prior.shift.confounding import Confounding
from factory.prior.shift.covariate import Covariate
from factory.prior.shift.regimes import Regimes
from factory.prior.shift.seasonality import Seasonality
from factory.prior.shift.shortcut import Shortcut
from factory.prior.table import Module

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
