"""Notices, in source that is about to be stored, the common forms of what should not be published."""

import re

_PRIVATE = {
    "a secret": re.compile(
        rb"""(?i:token|secret|password|(api|access|secret)_?key)["']?\]?\s*(:\s*str\s*)?[:=]\s*["'][^"'\s]{8,}["']"""
        rb"|://[^/\s@]+@|\b(hf_|gh[pousr]_|github_pat_|sk-)[A-Za-z0-9_-]*[A-Za-z0-9]{24}|\bAKIA[0-9A-Z]{16}"
        rb"|PRIVATE KEY-{5}"
    ),
    "a path in a home folder": re.compile(rb"(?<![\w.])/(home|Users|root)/[\w.]"),
}


def private_line(files: dict[str, bytes]) -> str:
    """Where these files first seem to hold what should not be published. It is empty if they do not."""
    for name, source in files.items():
        for number, line in enumerate(source.splitlines(), 1):
            for kind, pattern in _PRIVATE.items():
                if pattern.search(line):
                    return f"line {number} of {name} seems to hold {kind}"
    return ""
