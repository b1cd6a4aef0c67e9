"""Patch a library when it is imported, so that one that is not used is never loaded."""

import fnmatch
import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

import wrapt


def on_import(name: str, patch: Callable[[ModuleType], object]) -> None:
    """Call `patch(module)` now if the module is imported, or else right after it is."""
    wrapt.register_post_import_hook(patch, name)


def wrap_on_import(place: str, wrap: Callable[[Any], Any]) -> None:
    """Replace what `"module:function"` or `"module:Class.method"` names; `*` is a wildcard."""
    module_name, _, dotted = place.partition(":")
    owner_name, _, pattern = dotted.rpartition(".")

    def patch(module: ModuleType) -> None:
        owner = getattr(module, owner_name, None) if owner_name else module
        for name in fnmatch.filter(dir(owner), pattern) if owner else ():
            original = getattr(owner, name)
            if (wrapper := wrap(original)) is not original:
                setattr(owner, name, functools.update_wrapper(wrapper, original, updated=()))

    on_import(module_name, patch)
