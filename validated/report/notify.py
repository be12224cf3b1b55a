"""Telling a webhook of a run. Only names, counts and rules are sent: other messages may quote records."""

import threading
from html import escape

import requests

from validated.base import wording
from validated.base.errors import DataFailure, failure_for
from validated.base.settings import RunSettings
from validated.report import phrases
from validated.result import COUNTS, RunResult, StreamResult

SECONDS = 10
MOST_LINES = 30
MOST_TROUBLES = 5  # of one stream
WHAT_TO_DO = {
    0: "See the report.",
    1: "Correct the data or the rules, then run again.",
    2: "Correct the config or the suite, as the report says, then run again.",
    3: "See the report for the tap's log or the file's fault, then run again.",
    4: "Check the database or the disk, as the report says, then run again.",
}


def post(settings: RunSettings, result: RunResult) -> list[str]:
    """Post a notice if one is due, and return a warning if that fails. The URL is a secret, so no error is quoted."""
    if (
        result.success
        and settings.notify_on != "always"
        and not (settings.notify_on == "warning" and result.has_warnings)
    ):
        return []
    url, message = settings.notify_url or "", _message(result, settings.report_url)
    trouble = ["no answer came in time"]

    def send() -> None:
        try:
            with requests.post(url, json=message, timeout=SECONDS, allow_redirects=False, stream=True) as reply:
                trouble[:] = [f"HTTP {reply.status_code}"] if reply.status_code >= 300 else []
        except OSError, ValueError:
            trouble[:] = ["the connection failed"]

    # The library's timeout is for each read, so a slow server could hold the run for ever.
    sender = threading.Thread(target=send, daemon=True)
    sender.start()
    sender.join(SECONDS)
    return [f'Could not post to "notify_url": {reason}.' for reason in trouble]


def _message(result: RunResult, report_url: str | None) -> dict[str, object]:
    streams = {name: _facts(stream) for name, stream in phrases.trouble_first(result.all_streams)}
    steps = {name: step.status for name, step in result.steps.items()}
    lines = [f"{name}: {status}" for name, status in steps.items() if status != "succeeded"]
    for name, stream in phrases.trouble_first(result.all_streams):
        counts = {count: getattr(stream, count) for count in ("received", *(COUNTS if stream.mode else ["rejected"]))}
        lines.append(f"{name}: {', '.join(f'{n:,} {what}' for what, n in counts.items() if n) or 'no records'}")
        lines += [f"- {trouble}" for trouble in phrases.troubles(stream)[:MOST_TROUBLES]]
    lines[MOST_LINES:] = [f"and {wording.count(len(lines) - MOST_LINES, 'more line')}"] * (len(lines) > MOST_LINES)
    outcome = f"{phrases.headline(result).lower()}{', with warnings' * result.has_warnings}"
    outcome = outcome if result.success else f"failed: {failure_for(result.exit_code).meaning}"
    # Only the advice on failed checks is sure to quote nothing.
    is_safe = result.exit_code == DataFailure.exit_code and result.advice
    advice = (result.advice or "").partition("\n")[0] if is_safe else WHAT_TO_DO.get(result.exit_code, "")
    if result.success and result.rejected_path:
        advice += " `validated rejects` writes the rejected records as a workbook to correct."
    link = report_url and f"{report_url.rstrip('/')}/{result.run_id}/report.html"
    closing = [result.data_state, advice if result.has_warnings or not result.success else None, link]
    text = "\n".join([f"{result.job}: run {result.run_id} {outcome}.", *lines, *filter(None, closing)])
    return {
        "text": escape(text, quote=False),  # Slack would take <!channel> in a name for a command
        "mrkdwn": False,
        "job": result.job,
        "run_id": result.run_id,
        "exit_code": result.exit_code,
        "report_url": link,
        "streams": streams,
        "steps": steps,
    }


def _facts(stream: StreamResult) -> dict[str, object]:
    counts: dict[str, object] = {count: getattr(stream, count) for count in ("received", *COUNTS)}
    return counts | {
        "failed_rules": sum(not rule.success for rule in stream.validation.results),
        "troubles": phrases.troubles(stream),
    }
