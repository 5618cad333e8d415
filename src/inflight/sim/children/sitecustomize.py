"""On the path of a simulated process's children, so that they get the stand-ins too."""

import os
import sys
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

if profile := os.environ.get("INFLIGHT_INHERITED_PROFILE"):
    with suppress(ImportError, SyntaxError):  # another Python, which has no In Flight
        from inflight.sim.install import install

        install(profile)

# This file hides any sitecustomize of the installation's own, so run that too.
_spec = PathFinder.find_spec(
    "sitecustomize", [path for path in sys.path if path != os.path.dirname(__file__)]
)
if _spec and _spec.loader:
    _spec.loader.exec_module(module_from_spec(_spec))
