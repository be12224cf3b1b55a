"""From paths, folders and globs to the names of files. A zip archive counts as a folder: `a.zip/orders.csv`."""

import glob
import re
import stat
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path, PurePath
from typing import NoReturn

from validated.base import config, unpacking
from validated.base.errors import InputFailure

STDIN = "-"
JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".psv", ".json", *JSON_LINES_SUFFIXES, *PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES)
ARCHIVE = ".zip"
HANDED = ".from-python"  # the stem of a file that holds the data of a Python program


def expand(pattern: str) -> tuple[list[str], list[str]]:
    """The files that a path, a folder or a glob gives, and those in its folders that are of no kind that we read."""
    path, (archive, member) = config.path(pattern), split(str(config.path(pattern)))
    if member:
        found = [name for name in _members(archive) if fnmatch(name, f"{glob.escape(archive)}/{member}")]
        return [str(path)] if str(path) in _members(archive) else found or _none(pattern), []
    others: list[str] = []
    if pattern == STDIN or (path.exists() and not path.is_dir()):
        files = [str(path)]
    elif path.is_dir():
        files, others = _tables(pattern, sorted(map(str, _files_in(path))), ARCHIVE)
    else:
        matches = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207 - the pattern may be absolute
        files = sorted(str(file) for file in matches if _is_shown(PurePath(file.name), "") and _is_file(file))
    unpacked = [_tables(name, _members(name)) if name.lower().endswith(ARCHIVE) else ([name], []) for name in files]
    return (
        [name for tables, _ in unpacked for name in tables] or _none(pattern),
        others + [name for _, rest in unpacked for name in rest],
    )


def split(name: str) -> tuple[str, str]:
    """The file on disk that a name stands for, and the member that it means if that is an archive."""
    for found in re.finditer(rf"(?i){re.escape(ARCHIVE)}/", name):
        if Path(archive := name[: found.end() - 1]).is_file():
            return archive, name[found.end() :]
    return name, ""


def shown(name: str) -> str:
    return "the data" if stem(name) == HANDED else name


def tables_among(files: list[str], *more_suffixes: str) -> list[str]:
    """Choose a folder's files by their names. Beside other tables, a .txt file is more likely a note."""
    texts = [name for name in files if suffix(name) == ".txt" and stem(name).lower() != "readme"]
    return [name for name in files if suffix(name) in TABLE_SUFFIXES + more_suffixes] or texts


def suffix(path: str) -> str:
    return Path(path.lower().removesuffix(".gz")).suffix


def stem(path: str) -> str:
    if path == STDIN:
        return "stdin"
    inner = Path(path.removesuffix(".gz")).stem
    return Path(inner).stem if suffix(path) == ARCHIVE and suffix(inner) in TABLE_SUFFIXES else inner


def _files_in(folder: Path) -> Iterator[Path]:
    for parent, folders, names in folder.walk(on_error=_refuse):
        folders[:] = [name for name in folders if _is_shown(PurePath(name)) and name != "lost+found"]
        yield from (parent / name for name in names if _is_shown(PurePath(name)) and _is_file(parent / name))


def _is_file(path: Path) -> bool:
    """Whether a path is a file. `Path.is_file` would pass over one that we may not look at."""
    try:
        return stat.S_ISREG(path.stat().st_mode)
    except PermissionError as error:
        _refuse(error)
    except OSError:  # a link that leads nowhere
        return False


def _refuse(error: OSError) -> NoReturn:
    raise InputFailure(f"Cannot read {error.filename}: {error.strerror}.", "Check its permissions.") from None


def _tables(folder: str, files: list[str], *more_suffixes: str) -> tuple[list[str], list[str]]:
    if tables := tables_among(files, *more_suffixes):
        return tables, sorted({*files} - {*tables})
    raise InputFailure(
        f"The {'folder' if more_suffixes else 'archive'} {folder} has no file whose name ends in"
        f" {', '.join(TABLE_SUFFIXES)} or .txt.",
        f"Check the path. For files with other names, give a glob such as {config.path(folder) / '*'}.",
    )


def _members(archive: str) -> list[str]:
    try:
        with Path(archive).open("rb") as file:
            names = unpacking.zipped(file, archive).namelist()
    except OSError as error:
        raise InputFailure(f"Cannot read {archive}: {error.strerror}.", "Check the file.") from None
    if len(set(names)) < len(names):
        raise InputFailure(f"{archive} holds two files under one name.", "Pack it again.")
    return sorted(f"{archive}/{name}" for name in names if not name.endswith("/") and _is_shown(PurePath(name)))


def _is_shown(path: PurePath, marks: str = "._") -> bool:
    """Whether no part of a path starts with a mark that hides it. Excel keeps ~$NAME beside an open workbook."""
    return not any(part.startswith((*marks, "~$")) for part in path.parts)


def _none(pattern: str) -> list[str]:
    problem = f"No file matches {pattern}." if glob.has_magic(pattern) else f"There is no file {pattern}."
    raise InputFailure(problem, "Check the path.")
