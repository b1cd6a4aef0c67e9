"""A study on disk: JSON files that are each written once, whole or not at all.

The layout is a released format, described in docs/study.md. A change needs a new `FORMAT`, and
must still read the old one.
"""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..core.files import write_atomically
from ..core.text import first_few
from .changes import changed_settings, check_behaviour, differences
from .protocol import Json, StudyProtocol, environment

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
    if path.exists() and not path.is_file():  # reading a pipe or a device would never end
        raise DamagedFile("is not a regular file")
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


def unknown_format(manifest: Json) -> str | None:
    if manifest.get("format") == FORMAT:
        return None
    return (
        f"holds a study of format {manifest.get('format')!r:.20}, and this version reads format "
        f"{FORMAT}: upgrade pytest-leakaudit"
    )


def stamps(stored: Json, now: Json) -> list[str]:
    """The values of `protocol_sha256` that belong to a study, the one to write first.

    Release 0.1.0 wrote the hash of the present protocol, which may have gained or lost
    parameters that are None.
    """
    return [digest(stored)] if any(differences(stored, now)) else [digest(stored), digest(now)]


class StudyFolder:
    """One call's view of a folder, which it claims with its first finished replicate.

    Of calls that start together, the first to create the manifest sets the protocol, and the first
    to create the folder of replicates sets the behaviour. The others must agree with both.
    """

    def __init__(self, folder: Path, protocol: StudyProtocol, seeds: list[int]) -> None:
        self._folder, self._protocol, self._seeds = folder, protocol, seeds
        self._described, self._environment = protocol.describe(), environment(protocol.model)
        self._stamps = [digest(self._described)]
        self._name = f"{seeds[0]}-{seeds[-1]}-{digest(self._seeds)[:8]}.json"
        self.notes: list[str] = []
        folder.mkdir(parents=True, exist_ok=True)
        self._agrees = self._join()

    def finished(self) -> Iterator[Json]:
        paths = (self._folder / REPLICATES / f"{seed}.json" for seed in self._seeds)
        # Replicates that came since the first look are from a model that has not been compared.
        return (self._read_replicate(path) for path in paths if self._agrees and path.exists())

    def add_replicate(self, record: Json) -> None:
        name = f"{record['seed']}.json"
        if not self._agrees:
            self._create_manifest()
            if not self._join() and not self._start_replicates(name, record):
                self._join()
            self._agrees = True
        self._write_once(self._folder / PLANS / self._name, {"replicates": self._seeds})
        self._write_once(self._folder / REPLICATES / name, record)

    def add_summary(self, summary: Json) -> None:
        self._write_once(self._folder / PLANS / self._name, {"replicates": self._seeds})
        self._write_once(self._folder / SUMMARIES / self._name, summary)

    def _write_once(self, path: Path, content: Json) -> None:
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            write_atomically(path, _sealed({"protocol_sha256": self._stamps[0], **content}))

    def _create_manifest(self) -> None:
        manifest = {"format": FORMAT, "protocol": self._described, "environment": self._environment}
        text, path = _sealed(manifest, indent=2), self._folder / MANIFEST
        with self._staging() as staging, suppress(FileExistsError):
            write_atomically(whole := Path(staging, MANIFEST), text)
            try:
                os.link(whole, path)  # unlike a rename, this never replaces a file
            except OSError:  # FAT and mounted buckets have no links
                with path.open("x", encoding="utf-8", newline="\n") as file:
                    file.write(text)

    def _start_replicates(self, name: str, record: Json) -> bool:
        """Whether this became the first replicate: a rename never replaces a folder with files."""
        with self._staging() as staging:
            self._write_once(Path(staging, REPLICATES, name), record)
            try:
                Path(staging, REPLICATES).rename(self._folder / REPLICATES)
            except OSError:
                return False
        return True

    def _staging(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix=".", suffix=".partial", dir=self._folder)

    def _join(self) -> bool:
        """Refuse another study's folder. Returns whether it had a replicate to compare with."""
        folder = self._folder
        # In this order: another call writes the manifest before any of these.
        files = {name: stored_files(folder, name) for name in (PLANS, REPLICATES, SUMMARIES)}
        if not (folder / MANIFEST).exists():
            if any(files.values()):
                raise ValueError(f"{folder} holds results but no {MANIFEST}: use another folder")
            return False
        manifest = _read(folder / MANIFEST, "restore it, or use another folder")
        if reason := unknown_format(manifest):
            raise ValueError(f"{folder} {reason}")
        if changes := changed_settings(manifest, self._described, self._environment):
            what = "other data" if changes[0].startswith("data.") else "other settings"
            raise ValueError(
                f"{folder} holds a study whose protocol has {what}: {first_few(changes)}. "
                "Nothing was changed: use another folder, or the stored protocol"
            )
        self._stamps = stamps(manifest["protocol"], self._described)
        if not files[REPLICATES]:
            return False
        # One from these very libraries shows a change of the model most sharply.
        records = map(self._read_replicate, files[REPLICATES])
        alike = (record for record in records if record["environment"] == self._environment)
        witness = next(alike, None) or self._read_replicate(files[REPLICATES][0])
        if note := check_behaviour(self._protocol, manifest["protocol"], witness):
            self.notes.append(note)
        return True

    def _read_replicate(self, path: Path) -> Json:
        record = _read(path, "delete it to run that replicate again")
        seed, stamp = record.get("seed"), record.get("protocol_sha256")
        if str(seed) != path.stem or stamp not in self._stamps:
            raise ValueError(f"{path} is from another study or replicate: move it away")
        return record


def _read(path: Path, way_out: str) -> Json:
    try:
        content, intact = parse(path)
    except DamagedFile as error:
        raise ValueError(f"{path} {error}: {way_out}") from None
    if not intact:
        raise ValueError(f"{path} does not match its checksum: {way_out}")
    return content


def _sealed(content: Json, indent: int | None = None) -> str:
    separators = None if indent else (",", ":")
    sealed = {**content, "sha256": digest(content)}
    return json.dumps(sealed, indent=indent, separators=separators) + "\n"
