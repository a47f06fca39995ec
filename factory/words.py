"""Quantities as people read them."""

from datetime import timedelta

from rich.filesize import decimal as size

__all__ = ["count", "duration", "size"]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 100 else str(timedelta(seconds=round(seconds)))
