"""One module for each asset, named as the asset and its table are. Nothing else lists them."""

from importlib import import_module
from pkgutil import iter_modules

from dedup_assets.checks import CHECKS
from dedup_assets.engine.pipeline import PUBLISHED, Pipeline

_BUILDS = {module.name: import_module(f"{__name__}.{module.name}").build for module in iter_modules(__path__)}
PIPELINE = Pipeline((build for name, build in _BUILDS.items() if name != PUBLISHED), CHECKS, _BUILDS[PUBLISHED])
