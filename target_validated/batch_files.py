"""The files that a BATCH message lists, as RECORD lines."""

import codecs
import zlib
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec

from target_validated.source import LineTooLong, Source
from validated.base import exact_json, limits, unpacking, wording
from validated.base.errors import InputFailure
from validated.singer.messages import Message

_ADVICE = "Have the tap write local JSON Lines files, plain or gzipped, or switch its batches off."


def paths(batch: Message, where: str) -> list[Path]:
    encoding = batch.encoding if isinstance(batch.encoding, dict) else {}
    if encoding.get("format") != "jsonl" or encoding.get("compression") not in (None, "none", "gzip"):
        raise InputFailure(f"{where} is a BATCH with the encoding {wording.show(batch.encoding)}.", _ADVICE)
    if not isinstance(batch.manifest, list) or not all(isinstance(url, str) for url in batch.manifest):
        raise InputFailure(f'{where} is a BATCH with no list of files under "manifest".', _ADVICE)
    return [_local_path(url, where) for url in batch.manifest]


def record_lines(batch: Message, path: Path, where: str) -> Iterator[list[bytes]]:
    start = b'{"type":"RECORD","stream":' + exact_json.dumps(batch.stream) + b',"record":'
    try:
        with path.open("rb") as stored:
            file = unpacking.gzipped(stored, str(path)) if batch.encoding.get("compression") == "gzip" else stored
            for lines in (block.lines for block in Source(file.read).blocks()):
                records = (line.removeprefix(codecs.BOM_UTF8).strip() for line in lines)
                yield [_message(start, record) if record else b"\n" for record in records]
    except LineTooLong:
        raise InputFailure(
            f"{where} lists {path}, with a line {limits.OVER_THE_LINE_LIMIT}.", "Split that record."
        ) from None
    except (OSError, EOFError, ValueError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or "it is damaged or cut short"
        raise InputFailure(f"{where} lists {path}, which cannot be read: {reason}.", "Run the tap again.") from None


def _message(start: bytes, record: bytes) -> bytes:
    """Wrap a line of a batch file as a RECORD. One that is not a single JSON value stays broken."""
    try:
        msgspec.json.decode(record, type=msgspec.Raw)
    except ValueError, RecursionError:
        try:
            exact_json.loads(record)
        except ValueError:
            return b"{\n"
        except RecursionError:
            pass
    return start + record + b"}\n"


def _local_path(url: str, where: str) -> Path:
    if "://" not in url:
        return Path(url)
    scheme, _, rest = url.partition("://")
    if scheme != "file":
        raise InputFailure(f"{where} lists a file at {wording.shorten(scheme)}://, which is not local.", _ADVICE)
    # Taps write both file:///absolute/path and file://relative/path, quoted or not.
    written = Path(rest.removeprefix("localhost") if urlsplit(url).netloc == "localhost" else rest)
    return written if written.exists() else Path(unquote(str(written)))
