"""Builds, verifies and remakes releases.

Recipes and the generator bring in numba and SciPy, so they are imported only where they are used.
"""

from factory.build.driver import Summary, build_release
from factory.build.plan import Plan, plan_release

__all__ = ["Plan", "Summary", "build_release", "plan_release"]
