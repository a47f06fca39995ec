"""Importing this registers every part of ours, as importing a plugin registers its own."""

import importlib
import pkgutil

for _package in ("factory.prior.scm", "factory.prior.graph", "factory.prior.realism", "factory.prior.shift"):
    _imported = importlib.import_module(_package)
    for _module in pkgutil.iter_modules(_imported.__path__, f"{_imported.__name__}."):
        importlib.import_module(_module.name)
