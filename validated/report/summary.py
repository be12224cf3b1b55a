"""The summary that a run ends with."""

from collections.abc import Iterator
from pathlib import Path

from validated.base import wording
from validated.base.errors import DataFailure
from validated.report import phrases
from validated.result import COUNTS, FaultGroup, RunResult, StreamResult

FAULTS_SHOWN = 8

Line = tuple[str, str | None]  # text and colour


def lines(result: RunResult) -> Iterator[Line]:
    for warning in result.warnings:
        yield f"Warning: {warning}", "yellow"
    for name, source in result.sources.items():
        yield from _source_lines(name, source)
    judged = any(stream.problems for stream in result.streams.values())
    if result.success or result.published or judged:
        yield from _streams(result)
    if result.checkpoints:
        yield f"Stored {wording.count(result.checkpoints, 'checkpoint')}.", None
    for name, step in result.steps.items():
        is_told = step.status == "failed" or any(one.drift for one in step.streams.values())
        if is_told and (found := [line for one in step.streams.values() for line in _stream_lines(one)]):
            yield from [(f"In {name}:", None), *found]
    if result.error and not (judged and result.exit_code == DataFailure.exit_code):
        yield result.error, "red"
    if closing := " ".join(filter(None, [result.data_state, _where_rejected(result), phrases.held(result)])):
        yield closing, None
    if result.advice:
        yield from ((line, None) for line in result.advice.split("\n"))
    if result.published and not result.streams:
        yield "The tap sent no streams.", None
    if result.report_path:
        yield f"Report: {result.report_path}", None


def _streams(result: RunResult) -> Iterator[Line]:
    """Each stream's lines. Where some failed, those come first, and the healthy ones share a line."""
    streams, healthy = result.streams, {}
    if any(stream.problems for stream in streams.values()):
        healthy = {
            name: one
            for name, one in streams.items()
            if not (one.problems or one.rejected or one.drift) and one.validation.success
        }
    for name, stream in sorted(streams.items(), key=lambda item: not item[1].problems):
        if name not in healthy:
            yield _headline(name, stream, result)
            yield from _stream_lines(stream)
            yield from _file_lines(stream, result)
    if healthy:
        names, loaded = wording.shorten(", ".join(healthy), 200), sum(one.loaded for one in healthy.values())
        received = wording.count(sum(one.received for one in healthy.values()), "record")
        if result.published:
            yield f"{names}: published {loaded:,} of {received}.", "green"
        else:
            yield f'{names}: passed, but a run publishes every stream or none; see "publish".', None
        yield from ((f"  {name}: {note}", None) for name, one in healthy.items() for note in one.notes)


def _file_lines(stream: StreamResult, result: RunResult) -> Iterator[Line]:
    """Where a stream's bad rows can be looked at. A load's rejects have a sentence of their own."""
    rules = stream.unrejecting_rules
    files = list(
        filter(None, [stream.rejected_file if result.command != "load" else None, *(rule.rows_file for rule in rules)])
    )
    if files and result.report_path:
        yield f"  To look at, in {Path(result.report_path).parent}: {wording.shorten(', '.join(files), 200)}", None


def _source_lines(name: str, source: StreamResult) -> Iterator[Line]:
    if source.rejected:
        place = f" They are in {source.rejected_path}." if source.rejected_path else ""
        yield f"{name}: rejected {source.rejected:,} of {wording.count(source.received, 'row')}.{place}", "yellow"
    yield from _stream_lines(source)


def _stream_lines(stream: StreamResult) -> Iterator[Line]:
    yield from _fault_lines(stream.faults)
    unlisted = stream.unrejecting_rules
    for _, rule in phrases.worst_first(stream):
        if (rule.is_waiting or not rule.success) and rule in unlisted:
            yield f"  {rule.status}: {rule.sentence}. {phrases.finding(rule)}".rstrip(), None
    yield from ((f"  drift: {finding}.", "yellow") for finding in stream.drift[:FAULTS_SHOWN])
    if (more := len(stream.drift) - FAULTS_SHOWN) > 0:
        yield f"  and {wording.count(more, 'more finding')} of drift", None
    yield from ((f"  {note}", None) for note in stream.notes)


def _headline(name: str, stream: StreamResult, result: RunResult) -> Line:
    if result.command == "check":
        passed = f"{stream.validation.passed:,} of {wording.count(len(stream.validation.results), 'rule')} passed"
        counts = f"{passed}, on {wording.count(stream.received, 'row')}."
        if stream.problems:
            return f"{name}: failed. {' '.join(stream.problems)} {counts}", "red"
        return f"{name}: {counts}", "green" if stream.validation.success else "yellow"
    if result.is_dry_run and not stream.problems:
        rejected = f" (rejected: {stream.rejected:,})" if stream.rejected else ""
        return (
            f"{name}: {stream.withheld:,} of {wording.count(stream.received, 'record')} passed the dry run{rejected}.",
            "green",
        )
    if not result.published or (stream.problems and not stream.loaded):
        reason = " ".join(stream.problems) or "It passed, but a run publishes every stream or none."
        return f"{name}: not published. {reason}", "red" if stream.problems else None
    others = {count: getattr(stream, count) for count in ("deleted", *COUNTS[1:])}
    rest = ", ".join(f"{label}: {number:,}" for label, number in others.items() if number)
    place = f" to {stream.location}" if stream.location else ""
    loaded = f"published {stream.loaded:,} of {wording.count(stream.received, 'record')}{place}"
    text = " ".join([f"{name}: {loaded}{f' ({rest})' if rest else ''}.", *stream.problems])
    return text, "red" if stream.problems else "yellow" if stream.rejected else "green"


def _fault_lines(groups: list[FaultGroup]) -> Iterator[Line]:
    shown = groups[:FAULTS_SHOWN]
    fields = [wording.shorten(group.field or "(record)", 40) for group in shown]
    counts = [f"{group.count:,}" for group in shown]
    for field, count, group in zip(fields, counts, shown, strict=True):
        first = group.examples[0]
        place = f"first on {first.place}" + (f" ({first.key})" if first.key else "")
        yield f"  {field:{max(map(len, fields))}}  {count:>{max(map(len, counts))}}  {place}: {first.message}", None
    if len(groups) > len(shown):
        yield f"  and {wording.count(len(groups) - len(shown), 'other fault')}", None


def _where_rejected(result: RunResult) -> str | None:
    rejected = sum(stream.rejected for stream in result.streams.values())
    if not result.rejected_path:
        return None
    subject = "The rejected record is" if rejected == 1 else f"The {rejected:,} rejected records are"
    return f"{subject} in {result.rejected_path}."
