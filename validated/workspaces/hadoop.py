"""The file systems that Spark reaches by URL, such as HDFS."""

import re
import threading
from collections.abc import Iterable
from contextlib import AbstractContextManager, closing, nullcontext
from itertools import islice
from pathlib import Path
from typing import Any

from validated.base.durable import OWNER_ONLY
from validated.base.errors import DestinationFailure
from validated.destinations.disk import Disk
from validated.engines.engine import BATCH_ROWS
from validated.engines.spark import explaining

_TURN = threading.Lock()


class HadoopDisk(Disk):
    """A file system of Hadoop's. It has no locks, so only one run's steps take turns, and it needs no sync."""

    def __init__(self, session: Any) -> None:
        self._hadoop = session._jvm.org.apache.hadoop
        self._configuration = session._jsc.hadoopConfiguration()

    def names(self, folder: str) -> list[str]:
        found = self._call("listStatus", folder) if self.is_folder(folder) else []
        return [status.getPath().getName() for status in found]

    def exists(self, path: str) -> bool:
        return bool(self._call("exists", path))

    def is_folder(self, path: str) -> bool:
        return bool(self._call("isDirectory", path))

    def make_folder(self, path: str) -> None:
        self._call("mkdirs", path)

    def read(self, path: str) -> bytes:
        with explaining(), closing(self._call("open", path)) as stream:
            return bytes(self._hadoop.io.IOUtils.readFullyToByteArray(stream))

    def write(self, path: str, chunks: Iterable[bytes], mode: int = 0o666) -> None:
        with explaining(), closing(self._call("create", path)) as stream:
            if mode == OWNER_ONLY:
                self._call("setPermission", path, self._hadoop.fs.permission.FsPermission(f"{mode:o}"))
            rest = iter(chunks)
            while block := b"".join(islice(rest, BATCH_ROWS)):  # each call to the JVM is slow
                stream.write(block)

    def move(self, source: str, path: str) -> None:
        self.remove(path)
        if not self._call("rename", source, self._hadoop.fs.Path(as_url(path))):
            raise DestinationFailure(f"{source} could not be moved to {path}.", "Check the permissions.")

    def remove(self, path: str) -> None:
        self._call("delete", path, True)

    def sync(self, path: str) -> None:
        pass

    def turn(self, folder: str) -> AbstractContextManager[object]:
        return _TURN

    def claim(self, path: str, what: str, seconds: float) -> AbstractContextManager[object]:
        return nullcontext()

    def _call(self, method: str, path: str, *arguments: Any) -> Any:
        with explaining():
            found = self._hadoop.fs.Path(as_url(path))
            return getattr(found.getFileSystem(self._configuration), method)(found, *arguments)


def footer_of(session: Any, file: str) -> dict[str, bytes]:
    """What the writer of a Parquet file noted in its footer."""
    apache = session._jvm.org.apache
    found = apache.parquet.hadoop.util.HadoopInputFile.fromPath(
        apache.hadoop.fs.Path(as_url(file)), session._jsc.hadoopConfiguration()
    )
    with closing(apache.parquet.hadoop.ParquetFileReader.open(found)) as reader:
        return {key: str(value).encode() for key, value in reader.getFileMetaData().getKeyValueMetaData().items()}


def is_url(path: str) -> bool:
    return re.match(r"\w+:/", path) is not None


def as_url(path: str) -> str:
    return re.sub("^file:/+", "file:/", path) if is_url(path) else f"file:{Path(path).absolute()}"
