"""Telling a webhook that a run failed. Only names and counts are sent: messages may quote records."""

import threading
from html import escape

import requests

from validated.base.errors import failure_for
from validated.result import COUNTS, RunResult

SECONDS = 10
MOST_LINES = 20


def post(url: str, result: RunResult) -> list[str]:
    """Post a result, and return a warning if that fails. The URL is a secret, so no error is quoted."""
    trouble = ["no answer came in time"]

    def send() -> None:
        try:
            with requests.post(
                url, json=_message(result), timeout=SECONDS, allow_redirects=False, stream=True
            ) as reply:
                trouble[:] = [f"HTTP {reply.status_code}"] if reply.status_code >= 300 else []
        except (OSError, ValueError):
            trouble[:] = ["the connection failed"]

    # The library's timeout is for each read, so a slow server could hold the run for ever.
    sender = threading.Thread(target=send, daemon=True)
    sender.start()
    sender.join(SECONDS)
    return [f'Could not post to "notify_url": {reason}.' for reason in trouble]


def _message(result: RunResult) -> dict[str, object]:
    streams = {
        name: {count: getattr(stream, count) for count in ("received", *COUNTS)}
        | {"failed_rules": sum(not rule.success for rule in stream.validation.results)}
        for name, stream in result.streams.items()
    }
    steps = {name: step.status for name, step in result.steps.items()}
    lines = [
        f"{name}: {', '.join(f'{n:,} {what}' for what, n in counts.items() if n) or 'no records'}"
        for name, counts in streams.items()
    ]
    lines += [f"{name}: {status}" for name, status in steps.items() if status != "succeeded"]
    text = "\n".join([f"Run {result.run_id} failed: {failure_for(result.exit_code).meaning}.", *lines[:MOST_LINES]])
    return {
        "text": escape(text, quote=False),  # Slack would take <!channel> in a name for a command
        "mrkdwn": False,
        "run_id": result.run_id,
        "exit_code": result.exit_code,
        "streams": streams,
        "steps": steps,
    }
