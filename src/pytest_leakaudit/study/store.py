"""A study on disk: JSON files that are each written once, whole or not at all.

The layout is a released format, described in docs/study.md. A change needs a new `FORMAT`, and
must still read the old one.
"""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..core.files import write_atomically
from ..core.text import first_few
from .protocol import Json

__tracebackhide__ = True

FORMAT = 1
MANIFEST = "study.json"
PLANS, REPLICATES, SUMMARIES = "plans", "replicates", "summaries"


class DamagedFile(ValueError):
    """A file of the store is not as it was written."""


def digest(value: Any) -> str:
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()


def read_folder(out: object) -> Path:
    if not isinstance(out, str | os.PathLike):
        raise TypeError(f"out must be the path of a folder, got {out!r}")
    if (folder := Path(out)).exists() and not folder.is_dir():
        raise ValueError(f"out={str(out)!r} is a file: pass a folder")
    return folder.absolute()


def stored_files(folder: Path, section: str) -> list[Path]:
    return sorted((folder / section).glob("[!.]*.json"))


def parse(path: Path) -> tuple[Json, bool]:
    """A file's content, and whether that matches its checksum."""
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise DamagedFile(f"is truncated or is not JSON ({error})") from None
    if not isinstance(content, dict) or "sha256" not in content:
        raise DamagedFile("has no checksum, so is not a file of a study")
    checksum = content.pop("sha256")
    try:
        return content, checksum == digest(content)
    except ValueError:
        raise DamagedFile("holds NaN or infinity, so was changed after it was written") from None


def check_format(manifest: Json, folder: Path) -> None:
    if manifest.get("format") != FORMAT:
        raise ValueError(
            f"{folder} holds a study of format {manifest.get('format')!r}, and this version reads "
            f"format {FORMAT}: upgrade pytest-leakaudit"
        )


class Store:
    """One call's view of a folder. The folder is claimed with the first finished replicate."""

    def __init__(
        self, folder: Path, protocol: Json, environment: dict[str, str], seeds: Sequence[int]
    ) -> None:
        self._folder, self._seeds = folder, list(seeds)
        self._manifest = {"format": FORMAT, "protocol": protocol, "environment": environment}
        self._stamp = {"protocol_sha256": digest(protocol)}
        self._name = f"{seeds[0]}-{seeds[-1]}-{digest(self._seeds)[:8]}.json"
        self._claimed = False
        self._refuse_another_study()
        folder.mkdir(parents=True, exist_ok=True)

    def finished(self) -> Iterator[Json]:
        paths = (self._folder / REPLICATES / f"{seed}.json" for seed in self._seeds)
        for seed, path in zip(self._seeds, paths, strict=True):
            if path.exists():
                record = self._read(path, "delete it to run that replicate again")
                if record.get("seed") != seed or not self._stamp.items() <= record.items():
                    raise ValueError(f"{path} is from another study or replicate: move it away")
                yield record

    def add_replicate(self, record: Json) -> None:
        self._add(REPLICATES, f"{record['seed']}.json", record)

    def add_summary(self, summary: Json) -> None:
        self._add(SUMMARIES, self._name, summary)

    def _add(self, section: str, name: str, content: Json) -> None:
        if not self._claimed:
            _write_once(self._folder / MANIFEST, self._manifest, indent=2)
            self._refuse_another_study()  # one may have started here since the first look
            plan = {**self._stamp, "replicates": self._seeds}
            _write_once(self._folder / PLANS / self._name, plan)
            self._claimed = True
        _write_once(self._folder / section / name, {**self._stamp, **content})

    def _refuse_another_study(self) -> None:
        folder = self._folder
        if not (folder / MANIFEST).exists():
            if any(stored_files(folder, section) for section in (PLANS, REPLICATES, SUMMARIES)):
                raise ValueError(f"{folder} holds results but no {MANIFEST}: use another folder")
            return
        manifest = self._read(folder / MANIFEST, "restore it, or use another folder")
        check_format(manifest, folder)
        if changes := list(differences(manifest["protocol"], self._manifest["protocol"])):
            what = "other data" if changes[0].startswith("data.") else "other settings"
            raise ValueError(
                f"{folder} holds a study whose protocol has {what}: {first_few(changes)}. "
                "Nothing was changed: use another folder, or the stored protocol"
            )

    @staticmethod
    def _read(path: Path, way_out: str) -> Json:
        try:
            content, intact = parse(path)
        except DamagedFile as error:
            raise ValueError(f"{path} {error}: {way_out}") from None
        if not intact:
            raise ValueError(f"{path} does not match its checksum: {way_out}")
        return content


def differences(stored: Any, now: Any, where: str = "") -> Iterator[str]:
    """The places where two JSON values differ, to the bit."""
    if isinstance(stored, dict) and isinstance(now, dict):
        for key in {**now, **stored}:
            yield from differences(stored.get(key), now.get(key), f"{where}.{key}".lstrip("."))
    elif isinstance(stored, list) and isinstance(now, list) and len(stored) == len(now):
        for index, pair in enumerate(zip(stored, now, strict=True)):
            yield from differences(pair[0], pair[1], f"{where}[{index}]")
    elif repr(stored) != repr(now):  # max_features=1 is not max_features=1.0
        yield f"{where} is {now!r:.70} (stored: {stored!r:.70})"


def _write_once(path: Path, content: Json, indent: int | None = None) -> None:
    if path.exists():
        return
    path.parent.mkdir(exist_ok=True)
    separators = None if indent else (",", ":")
    text = json.dumps({**content, "sha256": digest(content)}, indent=indent, separators=separators)
    write_atomically(path, text + "\n")
