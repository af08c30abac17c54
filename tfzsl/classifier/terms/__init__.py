"""The terms of a classifier's score, one to a file. Importing this registers them all, so that Keras can load them."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
