"""Importing this registers every part of ours, as importing a plugin registers its own."""

import importlib
import pkgutil

# It registers nothing, and a driver or trainer that only reads a recipe must not load XGBoost and its OpenMP.
_IMPORTS_XGBOOST = "factory.prior.scm.tree_fitting"

for _package in ("factory.prior.scm", "factory.prior.graph", "factory.prior.realism", "factory.prior.shift"):
    _imported = importlib.import_module(_package)
    for _module in pkgutil.iter_modules(_imported.__path__, f"{_imported.__name__}."):
        if _module.name != _IMPORTS_XGBOOST:
            importlib.import_module(_module.name)
