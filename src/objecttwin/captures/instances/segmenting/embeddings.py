"""Image embeddings on disk, by content, for every study and process of one user."""

import os
import time
import uuid
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

Embedding = list[NDArray[np.float16]]
_MOST_BYTES = 4_000_000_000
_ABANDONED_S = 3600


class EmbeddingCache:
    """Keeps the most recently used. A damaged file, or a disk that refuses, only costs time."""

    def __init__(self, folder: Path, most_bytes: int = _MOST_BYTES) -> None:
        self._folder, self._most_bytes = folder, most_bytes

    def get(self, key: str) -> Embedding | None:
        path = self._folder / f"{key}.npz"
        try:
            with path.open("rb") as file, np.load(file) as stored:
                embedding = [stored[name] for name in stored.files]
        except (OSError, ValueError, EOFError, BadZipFile):
            return None
        with suppress(OSError):
            os.utime(path)
        return embedding

    def put(self, key: str, embedding: Embedding) -> None:
        # Not `replacing`, which would note it in a job's journal if it lay among the results.
        partial = self._folder / f"{uuid.uuid4().hex}.partial"
        with suppress(OSError):
            try:
                self._folder.mkdir(parents=True, exist_ok=True)
                with partial.open("wb") as file:
                    np.savez(file, *embedding)
                partial.replace(self._folder / f"{key}.npz")
            finally:
                partial.unlink(missing_ok=True)
            self._trim()

    def _trim(self) -> None:
        kept = []
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):  # another process trims too
                status = path.stat()
                if path.suffix == ".npz":
                    kept.append((status.st_mtime_ns, status.st_size, path))
                elif path.suffix == ".partial" and time.time() - status.st_mtime > _ABANDONED_S:
                    path.unlink()
        total = 0
        for _, size, path in sorted(kept, reverse=True):
            if (total := total + size) > self._most_bytes:
                path.unlink(missing_ok=True)
