"""One self-contained HTML page that shows releases beside each other and beside real tables."""

from factory.study.report.page import check_destination, render

__all__ = ["check_destination", "render"]
