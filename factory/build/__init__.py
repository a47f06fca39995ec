"""Builds, verifies and remakes releases. Only worker processes import the generator."""

from factory.build.driver import Summary, build_release
from factory.build.plan import Plan, plan_release

__all__ = ["Plan", "Summary", "build_release", "plan_release"]
