"""The site's folder, in which only files that we wrote are ever replaced or deleted."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from inflight.trace import disk
from inflight.trace.model import Device

RECORD = ".inflight-site.json"


class _SiteRecord(msgspec.Struct):
    format: Literal[1]
    files: dict[str, list[str]]  # the hashes of what we wrote
    devices: dict[str, tuple[str, bool]]  # what each lesson's page ran on: its name, and whether simulated


class SiteFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.devices: dict[str, Device] = {}
        self._hashes: dict[str, list[str]] = {}
        with disk.trying_to("write the pages to", path):
            names = os.listdir(path) if os.path.lexists(path) else []
        if RECORD in names:
            self._load()
        elif names:
            cause = "it is not empty, and `inflight html` did not make it. Name a new or an empty folder"
            raise disk.cannot_save(path, errno.ENOTEMPTY, cause)

    def pages(self) -> set[str]:
        return {name for name in self._hashes if name.endswith(".html") and os.path.isfile(self.path / name)}

    def own(self, name: str) -> bytes | None:
        """The file's content, if it is still as we wrote it."""
        with suppress(OSError):
            if self._is_inside(name) and name in self._hashes:
                content = (self.path / name).read_bytes()
                return content if disk.digest(content) in self._hashes[name] else None
        return None

    def require_free(self, names: Iterable[str]) -> None:
        for name in names:
            if not self._is_inside(name):
                cause = "it leads through a link, which is never followed"
                raise disk.cannot_save(self.path / name, errno.ELOOP, cause)
            if os.path.lexists(self.path / name) and self.own(name) is None:
                cause = "it is not as `inflight html` wrote it. Move it away, or name another folder"
                raise disk.cannot_save(self.path / name, errno.EEXIST, cause)

    def write(self, files: Mapping[str, bytes], devices: Mapping[str, Device] | None = None) -> None:
        """Write in order. Old and new hashes are saved first, so after an interruption both are ours."""
        self.require_free(files)
        for name, content in files.items():
            self._hashes.setdefault(name, []).append(disk.digest(content))
        for page in devices or ():  # better to name no device than the wrong one
            self.devices.pop(page, None)
        self._save()
        for name, content in files.items():
            disk.write(self.path / name, content)
            self._hashes[name] = [disk.digest(content)]
        self.devices.update(devices or {})
        self._save()

    def prune(self, prefix: str, keep: Iterable[str]) -> None:
        for name in {name for name in self._hashes if name.startswith(prefix)} - set(keep):
            with suppress(OSError):
                if self.own(name) is not None:
                    (self.path / name).unlink()
                del self._hashes[name]
        self._save()

    def _is_inside(self, name: str) -> bool:
        root = Path(os.path.realpath(self.path))
        return Path(os.path.realpath(root / name)) == root / name and root in (root / name).parents

    def _load(self) -> None:
        record = disk.read_record(self.path / RECORD, _SiteRecord)
        if record is None or not self._is_inside(RECORD):
            raise disk.cannot_save(
                self.path / RECORD,
                errno.EILSEQ,
                "it is damaged or from a later version, so it cannot say which files may be replaced. "
                "Name a new or an empty folder",
            )
        self._hashes = record.files
        self.devices = {page: Device(*device) for page, device in record.devices.items()}

    def _save(self) -> None:
        devices = {page: (device.name, device.simulated) for page, device in self.devices.items()}
        record = _SiteRecord(1, self._hashes, devices)
        disk.write(self.path / RECORD, msgspec.json.encode(record, order="sorted"))
