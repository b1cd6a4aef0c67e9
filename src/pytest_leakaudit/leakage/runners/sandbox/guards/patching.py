"""Patch a library when it is imported, so that one that is not used is never loaded."""

import fnmatch
import functools
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

import wrapt


def on_import(name: str, patch: Callable[[ModuleType], object]) -> None:
    """Call `patch(module)` now if the module is imported, or else right after it is."""
    wrapt.register_post_import_hook(patch, name)


def intercept(handler: Callable[..., Any], *places: str) -> None:
    """Turn each call of what `places` name into `handler(original, *args, **kwargs)`.

    A place is `"module:function"`, `"module:Class"` or `"module:Class.method"`. Its last name may
    hold wildcards.
    """
    for place in places:
        module, _, dotted = place.partition(":")
        on_import(module, functools.partial(_patch, handler, dotted))


def _patch(handler: Callable[..., Any], dotted: str, module: ModuleType) -> None:
    owner_name, _, pattern = dotted.rpartition(".")
    owner = getattr(module, owner_name, None) if owner_name else module
    for name in fnmatch.filter(dir(owner), pattern) if owner else ():
        if inspect.isroutine(original := getattr(owner, name)) or inspect.isclass(original):
            setattr(owner, name, _stand_in(handler, original))


def _stand_in(handler: Callable[..., Any], original: Any) -> Any:
    def call(*args: Any, **kwargs: Any) -> Any:
        return handler(original, *args, **kwargs)

    stand_in = _class_proxy(original, call) if inspect.isclass(original) else call
    return functools.update_wrapper(stand_in, original, updated=())


def _class_proxy(original: type, construct: Callable[..., Any]) -> type:
    """A native class cannot be patched; this one builds its instances, and owns up to them."""
    metaclass: Any = type(original)

    class Proxy(metaclass):  # type: ignore[misc]
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            return (construct if cls is proxy else super().__call__)(*args, **kwargs)

        def __instancecheck__(cls, value: object) -> Any:
            return isinstance(value, original) if cls is proxy else super().__instancecheck__(value)

    proxy: type = Proxy(original.__name__, (original,), {})
    return proxy
