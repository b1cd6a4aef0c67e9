"""A copy-on-write view of the whole file system, made of symbolic links.

The path `/a/b` stands at `root/a/b`. A folder there starts as a *placeholder*, a link to the
original. Before anything in it changes it is *expanded* into a real folder of placeholders, and
before a file changes its placeholder becomes a copy. So reading, listing, renaming and deleting
need no bookkeeping, and all processes of a run see the same files. The user's own links are
recreated to point inside `root`, which tells them from placeholders.
"""

import contextlib
import errno
import glob
import os
import shutil
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import Any

from ..store import RunFolder

# So much of the working folder is copied at once, for writers that we cannot redirect. It takes
# some tens of milliseconds.
_COPIED_ENTRIES = 300
_COPIED_BYTES = 16 * 2**20
_MAX_LINKS = 40  # As in Linux.
_DEVICES = ("/dev/", "/proc/", "/sys/")


class Access(Enum):
    READ = auto()
    READ_LINK = auto()  # A link is not followed.
    CREATE = auto()  # Fails if the name is taken.
    MOVE = auto()  # Renames or removes the name.
    ENTER = auto()  # Uses a folder as the base of relative paths.
    EDIT = auto()
    OVERWRITE = auto()  # The old content is not needed.


_READING = (Access.READ, Access.READ_LINK)
_NOT_FOLLOWING = (Access.READ_LINK, Access.CREATE, Access.MOVE)


class _ThreadState(threading.local):
    unguarded = False


_thread = _ThreadState()
active: "Mirror | None" = None


def current() -> "Mirror | None":
    """The mirror, unless this is the server or the mirror's own work."""
    return None if _thread.unguarded else active


def in_runs(redirect: Callable[..., Any]) -> Callable[..., Any]:
    """A handler of calls: `redirect(mirror, function, ...)` if there is a current mirror."""

    def handle(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        files = current()
        return redirect(files, function, *args, **kwargs) if files else function(*args, **kwargs)

    return handle


def written_by_run(path: str | os.PathLike[str]) -> bool:
    """Whether this run made or changed a file, or any file of a folder or glob pattern."""
    name = os.path.expanduser(path)
    if os.path.isdir(name):
        return any(written_by_run(entry.path) for entry in os.scandir(name))
    if not os.path.exists(name):
        return any(map(written_by_run, filter(os.path.exists, glob.glob(name, recursive=True))))
    if active is None:
        return False
    original, now = os.path.realpath(name), os.stat(name)
    with active.locked():
        if original.startswith(active.own) or not os.path.exists(original):
            return True
        before = os.stat(original)
    return (now.st_mtime_ns, now.st_size) != (before.st_mtime_ns, before.st_size)


class Mirror:
    def __init__(self, run: RunFolder) -> None:
        self.run = run
        self.root = str(run.mirror)
        self.own = f"{run.path.parent}/"
        if not os.path.lexists(self.root):
            os.symlink("/", self.root)
            self._expand(self.root)

    def apparent(self, path: str) -> str:
        """The path as the script knows it."""
        return (path[len(self.root) :] or "/") if f"{path}/".startswith(f"{self.root}/") else path

    def locate(self, path: str, access: Access) -> str:
        """Where the system must really go for this access, which is made safe first."""
        with self.locked():
            whole = self.apparent(path if os.path.isabs(path) else f"{os.getcwd()}/{path}")
            plain = os.path.normpath(whole)
            device = plain.startswith(_DEVICES) and not plain.startswith("/dev/shm/")
            if device or plain.startswith(self.own):
                return path
            return self._walk(whole, access) + ("/" if path.endswith("/") else "")

    def copy_small_files(self, folder: str) -> None:
        """Replace the nearest placeholders under a located folder by copies, within a budget."""
        entries, size = _COPIED_ENTRIES, _COPIED_BYTES
        queue = deque([folder] if self.apparent(folder) != folder else [])
        with self.locked():
            while queue and entries > 0:
                parent = queue.popleft()
                names = sorted(name for name in os.listdir(parent) if not name.startswith("."))
                for path in (f"{parent}/{name}" for name in names[:entries]):
                    with contextlib.suppress(OSError):  # What cannot be read stays a placeholder.
                        if not self._original(path):
                            continue
                        if os.path.isdir(path) and (count := _count(path, entries)) < entries:
                            self._expand(path)
                            queue.append(path)
                            entries -= count + 1
                        elif os.path.isfile(path) and os.path.getsize(path) <= size:
                            self._copy(path, Access.EDIT)
                            entries, size = entries - 1, size - os.path.getsize(path)

    def _walk(self, path: str, access: Access) -> str:
        here, ahead, links = self.root, _reversed_names(path), 0
        while ahead:
            name = ahead.pop()
            if name == "..":
                here = here if here == self.root else os.path.dirname(here)
                continue
            here = f"{here}/{name}"
            if original := self._original(here):
                if access in _READING and ".." not in ahead:
                    # What was moved keeps its mirror path, which can safely be located again.
                    plain = original == self.apparent(here)
                    start = (
                        original if plain or (access is Access.READ_LINK and not ahead) else here
                    )
                    return "/".join([start, *reversed(ahead)])
                if os.path.isdir(original) and (ahead or access is not Access.CREATE):
                    self._expand(here)
                elif not ahead and access in (Access.EDIT, Access.OVERWRITE):
                    self._copy(here, access)
            elif os.path.islink(here) and (ahead or access not in _NOT_FOLLOWING):
                if (links := links + 1) > _MAX_LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
                destination = os.path.join(os.path.dirname(here), os.readlink(here))
                here = self.root
                ahead += _reversed_names(self.apparent(destination))
        return here

    def _original(self, path: str) -> str | None:
        """What a placeholder stands for; None for anything else."""
        try:
            destination = os.readlink(path)
        except FileNotFoundError:
            # A folder that may be crossed but not listed, as /home often is, fills up on demand.
            original = self.apparent(path)
            if os.access(os.path.dirname(original), os.R_OK) or not os.path.lexists(original):
                return None
            self._add_placeholder(original, path, os.path.islink(original))
            return self._original(path)
        except OSError:
            return None
        outside = os.path.isabs(destination) and self.apparent(destination) == destination
        return destination if outside else None

    def _add_placeholder(self, original: str, path: str, is_link: bool) -> None:
        if is_link:
            destination = os.readlink(original)
            original = self.root + destination if os.path.isabs(destination) else destination
        os.symlink(original, path)

    def _expand(self, placeholder: str) -> None:
        original = os.readlink(placeholder)
        folder = tempfile.mkdtemp(dir=self.run.scratch)
        with contextlib.suppress(PermissionError), os.scandir(original) as entries:
            for entry in entries:
                with contextlib.suppress(FileNotFoundError):  # Removed meanwhile.
                    self._add_placeholder(entry.path, f"{folder}/{entry.name}", entry.is_symlink())
        os.unlink(placeholder)
        os.rename(folder, placeholder)

    def _copy(self, placeholder: str, access: Access) -> None:
        if os.path.isfile(original := os.readlink(placeholder)):
            copy = self.run.scratch / "copy"
            if access is Access.EDIT:
                shutil.copy2(original, copy)
            else:
                copy.write_bytes(b"")
                shutil.copymode(original, copy)
            os.replace(copy, placeholder)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Work unguarded, and hide half-made changes from other threads and processes."""
        import fcntl

        before, _thread.unguarded = _thread.unguarded, True
        with contextlib.ExitStack() as stack:
            stack.callback(setattr, _thread, "unguarded", before)
            stack.callback(os.close, lock := os.open(self.run.path, os.O_RDONLY))
            fcntl.flock(lock, fcntl.LOCK_EX)
            # Closing would not unlock it, if a fork has a copy.
            stack.callback(fcntl.flock, lock, fcntl.LOCK_UN)
            yield


def _reversed_names(path: str) -> list[str]:
    return [name for name in reversed(path.split("/")) if name not in ("", ".")]


def _count(folder: str, limit: int) -> int:
    with os.scandir(folder) as entries:
        return sum(1 for _ in zip(range(limit), entries, strict=False))
