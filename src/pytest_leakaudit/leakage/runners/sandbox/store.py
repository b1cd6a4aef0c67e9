"""Values that the caller and its runs share, and the layout of a run's folder."""

import hashlib
import os
import pickle
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle


@dataclass(frozen=True)
class Store:
    """A picklable mapping, kept in a folder. Each read gives a private copy.

    Nothing is unpickled in the server, where that could start a library's threads before a fork.
    """

    folder: Path

    def __contains__(self, key: str) -> bool:
        return self._file(key).exists()

    def __getitem__(self, key: str) -> Any:
        if key not in self:
            raise KeyError(key)
        with self._file(key).open("rb") as file:
            return pickle.load(file)

    def __setitem__(self, key: str, value: object) -> None:
        partial = self.folder / uuid.uuid4().hex
        with partial.open("wb") as file:
            cloudpickle.dump(value, file)
        os.replace(partial, self._file(key))

    def get(self, key: str, default: object = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def new_part(self) -> "Store":
        """An empty store, which is removed with this one."""
        return Store(Path(tempfile.mkdtemp(dir=self.folder)))

    def _file(self, key: str) -> Path:
        return self.folder / hashlib.sha256(os.fsencode(key)).hexdigest()


class RunFolder:
    """Where one run keeps everything. It can write only here and in the store."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.store = Store(path.parent / "store")
        self.messages = Store(path)
        self.output = path / "output"
        self.refusals = path / "refusals"
        self.scratch = path / "w"  # What the run wrote, which is thrown away when it ends.
        self.mirror = self.scratch / "root"
        self.temporary = self.scratch / "tmp"
