"""What the factory raises when a request cannot be met."""

import difflib
import importlib.util
from collections.abc import Iterable


class FactoryError(Exception):
    """The user can put this right. The message is one line that names the cause."""


class UnmetRecipeError(FactoryError):
    """Quality control rejected every draw of an episode."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """The tail of a message about an unknown name: the nearest known one, or else all of them."""
    names = list(known)
    nearest = difflib.get_close_matches(word, names, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(names)}"


def require_extra(extra: str, *modules: str) -> None:
    """Stop with the install command if a module of an optional extra is absent."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise FactoryError(f"this needs {module}: run pip install 'episode-factory[{extra}]'")
