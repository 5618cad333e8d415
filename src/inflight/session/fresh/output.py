"""Collecting a process's output in bounded memory."""

from __future__ import annotations

import threading
from typing import IO

HEAD_BYTES = TAIL_BYTES = 20_000
_READ_BYTES = 1 << 16
_PATIENCE_SECONDS = 2


class OutputReader:
    """Reads the pipe to its end on a thread, and keeps the first and the last of it."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._kept = (b"", 0, b"")  # the head, the count of bytes dropped, and the tail
        self._reader = threading.Thread(target=self._read, args=(pipe,), name="fresh output", daemon=True)
        self._reader.start()

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            while chunk := pipe.read(_READ_BYTES):
                head, dropped, tail = self._kept
                room = HEAD_BYTES - len(head)
                tail += chunk[room:]
                self._kept = (
                    head + chunk[:room],
                    dropped + max(0, len(tail) - TAIL_BYTES),
                    tail[-TAIL_BYTES:],
                )

    def so_far(self) -> str:
        head, dropped, tail = self._kept
        gap = f"\n[… {dropped:,} bytes of output left out …]\n".encode() if dropped else b""
        return (head + gap + tail).decode(errors="replace").replace("\r\n", "\n")

    def whole(self) -> str:
        # Outside Linux, a process that has left its group can keep the pipe open.
        self._reader.join(_PATIENCE_SECONDS)
        return self.so_far()
