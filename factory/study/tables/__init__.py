"""Real tables to judge a prior against: from files, from OpenML, or bundled with scikit-learn."""

from factory.study.tables.sources import load_tables
from factory.study.tables.table import RealTable

__all__ = ["RealTable", "load_tables"]
