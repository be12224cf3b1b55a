"""One stream of a tap's output, read like a file. Only `validated suggest` needs this: it keeps the valid records."""

from collections.abc import Iterable, Iterator
from typing import Any

from validated.base.errors import InputFailure
from validated.files import json_lines
from validated.files.chunk import Chunk
from validated.schema.check import InvalidSchema, SchemaCheck
from validated.singer import messages
from validated.singer.finish import Finish


class SingerStream:
    def __init__(self, name: str | None) -> None:
        self.name = name  # unset: the first one
        self.check: SchemaCheck | None = None
        self.others: dict[str, None] = {}
        self._finish = Finish()

    def chunks(self, blocks: Iterable[list[str]]) -> Iterator[Chunk]:
        taken = 0
        for block in blocks:
            records = [record for line in block if (record := self._record_in(line))]
            if records and self.check:
                invalid = {place for place, _ in self.check.faults(f"[{','.join(records)}]".encode())}
                valid = [record for place, record in enumerate(records) if place not in invalid]
                yield json_lines.chunk(range(taken, taken + len(valid)), valid)
                taken += len(valid)
        self._finish.require(replaced=())

    def _record_in(self, line: str) -> str | None:
        message = messages.parse_line(line.encode())
        if isinstance(message, messages.Record):
            return bytes(message.record).decode() if message.stream == self.name else None
        if message.type == "STATE":
            self._finish.state(0, message.value)
        elif message.type == "SCHEMA" and message.stream:
            self._take_schema(message.stream, message.schema)
        return None

    def _take_schema(self, stream: str, schema: Any) -> None:
        self.name = self.name or stream
        if stream != self.name:
            self.others[stream] = None
        elif not self.check or self.check.written != schema:
            try:
                self.check = SchemaCheck(schema)
            except InvalidSchema as error:
                raise InputFailure(f'The schema of "{stream}" is invalid: {error}.', "Correct the tap.") from None
