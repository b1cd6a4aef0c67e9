"""Send Python's own file functions through the mirror, while paths keep their usual look."""

import functools
import gc
import io
import os
import stat
from collections.abc import Callable
from contextlib import AbstractContextManager
from types import FunctionType, ModuleType
from typing import Any

from . import mirror
from .mirror import Access, Mirror

# The functions of `os` whose first parameter, `path`, is all that they touch.
_BY_ACCESS = {
    Access.READ: "stat access listdir statvfs getxattr listxattr",
    Access.READ_LINK: "lstat",
    Access.CREATE: "mkdir mkfifo mknod",
    Access.MOVE: "remove unlink rmdir",
    Access.EDIT: "chmod lchmod chown lchown chflags utime truncate setxattr removexattr",
}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

_open_folders: dict[int, tuple[str, os.stat_result]] = {}


def install() -> None:
    redirects: dict[Any, Callable[..., Any]] = {
        getattr(os, name): _locating(path=access)
        for access, names in _BY_ACCESS.items()
        for name in names.split()
        if hasattr(os, name)
    }
    redirects |= {
        os.rename: _locating(src=Access.MOVE, dst=Access.MOVE),
        os.replace: _locating(src=Access.MOVE, dst=Access.MOVE),
        os.link: _locating(src=Access.EDIT, dst=Access.CREATE),
        open: functools.partial(with_opener, 7),
        io.open_code: _locating(path=Access.READ),
        os.open: _open_descriptor,
        os.scandir: _scandir,
        os.chdir: _chdir,
        os.fchdir: lambda files, _, fd: os.chdir(fd),
        os.getcwd: _apparent_result,
        os.getcwdb: _apparent_result,
        os.readlink: _readlink,
        os.symlink: _symlink,
    }
    guards = {id(function): _Guarded(function, how) for function, how in redirects.items()}
    for features in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        features.update([guards[id(function)] for function in features if id(function) in guards])
    _replace_everywhere(guards)


def _replace_everywhere(guards: dict[int, "_Guarded"]) -> None:
    """Imported code holds these functions as globals, class attributes and default arguments."""
    for holder in gc.get_objects():
        if type(holder) is FunctionType and holder.__defaults__:
            holder.__defaults__ = tuple(guards.get(id(held), held) for held in holder.__defaults__)
        elif issubclass(type(holder), ModuleType | type):
            for name, held in list(vars(holder).items()):
                function = held.__func__ if type(held) is staticmethod else held
                if id(function) in guards:
                    setattr(holder, name, guards[id(function)])


class _Guarded:
    """Not a function, because a builtin that is kept in a class does not become a method."""

    def __init__(self, function: Any, redirect: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self._function, self._handle = function, mirror.in_runs(redirect)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._handle(self._function, *args, **kwargs)

    def __reduce__(self) -> str:
        return str(self._function.__name__)


def _is_path(value: object) -> bool:
    return isinstance(value, str | bytes | os.PathLike) and bool(os.fspath(value))


def _locate(files: Mirror, path: Any, access: Access, dir_fd: int | None = None) -> Any:
    if isinstance(path, int) and access in (Access.READ, Access.ENTER):
        path = _folder_of(path) or path
    if not _is_path(path):
        return path
    name = os.fsdecode(path)
    if dir_fd is not None and not os.path.isabs(name):
        if (folder := _folder_of(dir_fd)) is None:
            raise NotImplementedError("under an audit, dir_fd must come straight from os.open")
        name = os.path.join(folder, name)
    located = files.locate(name, access)
    return os.fsencode(located) if isinstance(os.fspath(path), bytes) else located


def _folder_of(descriptor: int) -> str | None:
    """An open folder is found again by its name, since the descriptor may be the original's."""
    folder, opened = _open_folders.get(descriptor, (None, None))
    return folder if opened and os.path.samestat(opened, os.fstat(descriptor)) else None


def _locating(**accesses: Access) -> Callable[..., Any]:
    """A redirect for a function whose first parameters are paths, with its access to each."""

    def call(files: Mirror, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        given = [*args[: len(accesses)], *(kwargs.pop(name) for name in accesses if name in kwargs)]
        located = []
        for path, (name, access) in zip(given, accesses.items(), strict=False):
            if access is Access.READ and kwargs.get("follow_symlinks") is False:
                access = Access.READ_LINK
            dir_fd = kwargs.get("dir_fd", kwargs.get(f"{name}_dir_fd"))
            located.append(_locate(files, path, access, dir_fd))
        try:
            return function(*located, *args[len(accesses) :], **kwargs)
        except OSError as error:
            for attribute, path in zip(("filename", "filename2"), given, strict=False):
                if _is_path(path):
                    setattr(error, attribute, os.fspath(path))
            raise

    return call


def with_opener(position: int, files: Mirror, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Open through `os.open`, as the `opener` at `position`, so that the file keeps its name."""
    given = args[position] if position < len(args) else kwargs.get("opener")
    kwargs["opener"] = given or (lambda path, flags: os.open(path, flags, 0o666))
    return function(*args[:position], **kwargs)


def _open_descriptor(
    files: Mirror, function: Any, /, path: Any, flags: int, *args: Any, **kwargs: Any
) -> Any:
    if flags & os.O_CREAT and flags & os.O_EXCL:
        access = Access.CREATE
    elif flags & _WRITING:
        access = Access.OVERWRITE if flags & os.O_TRUNC else Access.EDIT
    else:
        access = Access.READ_LINK if flags & os.O_NOFOLLOW else Access.READ
    descriptor = _locating(path=access)(files, function, path, flags, *args, **kwargs)
    if stat.S_ISDIR((opened := os.fstat(descriptor)).st_mode):
        base = _folder_of(kwargs["dir_fd"]) if kwargs.get("dir_fd") is not None else None
        _open_folders[descriptor] = os.path.join(base or os.getcwd(), os.fsdecode(path)), opened
    return descriptor


def _chdir(files: Mirror, function: Any, /, path: Any) -> None:
    _locating(path=Access.ENTER)(files, function, path)
    files.copy_small_files(files.root + os.getcwd())


def _apparent_result(files: Mirror, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    path = function(*args, **kwargs)
    apparent = files.apparent(os.fsdecode(path))
    return os.fsencode(apparent) if isinstance(path, bytes) else apparent


def _readlink(files: Mirror, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    located = functools.partial(_locating(path=Access.READ_LINK), files, function)
    return _apparent_result(files, located, *args, **kwargs)


def _symlink(files: Mirror, function: Any, /, src: Any, dst: Any, *args: Any, **kwargs: Any) -> Any:
    if os.path.isabs(src) and not (name := files.apparent(os.fsdecode(src))).startswith(files.own):
        src = files.root + name
    return _locating(path=Access.CREATE)(
        files, functools.partial(function, src), dst, *args, **kwargs
    )


def _scandir(files: Mirror, function: Any, /, path: Any = None) -> Any:
    path = "." if path is None else path
    folder = _folder_of(path) if isinstance(path, int) else os.fspath(path)
    if not folder or _locate(files, folder, Access.READ) == folder:
        return function(folder or path)
    return _Listing(functools.partial(_Entry, folder), os.listdir(path))


class _Entry:
    """An `os.DirEntry` that does not take placeholders for links."""

    def __init__(self, folder: Any, name: Any) -> None:
        self.name, self.path = name, os.path.join(folder, name)

    def __fspath__(self) -> Any:
        return self.path

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.path, follow_symlinks=follow_symlinks)

    def inode(self) -> int:
        return os.lstat(self.path).st_ino

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isdir(self.path) and (follow_symlinks or not self.is_symlink())

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isfile(self.path) and (follow_symlinks or not self.is_symlink())

    def is_symlink(self) -> bool:
        return os.path.islink(self.path)

    def is_junction(self) -> bool:
        return False


class _Listing(map, AbstractContextManager["_Listing"]):  # type: ignore[type-arg]
    """Entries that can be closed, as those of `os.scandir` can."""

    def close(self, *_: object) -> None:
        pass

    __exit__ = close
