"""What to do next, after a batch has failed its checks."""

import msgspec

from validated.base import exact_json
from validated.loading.check import CheckedStream
from validated.loading.tally import Tally

CORRECT_IT = "Correct the data or the rules, then run again."
SET_ALL_ASIDE = 'set "on_invalid": "quarantine" and "max_rejected_percent": 100'


def on_failed(streams: list[CheckedStream], tally: Tally, is_replay: bool) -> str:
    bad = [one for one in streams if one.problems or one.rejected]
    totals = [(one, tally.total(one.stream.spec.stream)) for one in bad]
    sentences = _on_the_taps_schema([one for one, total in totals if 0 < total.rejected <= one.stream.breaches.records])
    is_feed = not is_replay and any(one.rejected and one.stream.log for one in bad)
    first = ["Correct those rows in the source, and run again."] * (is_feed and not sentences)
    if not any(one.problems or one.stream.settings.is_over_limit(all_.rejected, all_.received) for one, all_ in totals):
        waiting = bad if streams[0].stream.settings.publish == "each_stream" else streams
        good = sum(tally.batch[one.stream.spec.stream].withheld for one in waiting)
        aim = f"load the other {good:,}" if good else "go on without them"
        return "\n".join([" ".join([*first, f'To {aim}, set "on_invalid": "quarantine".']), *sentences])
    if is_replay:
        return f"Correct the rest, or {SET_ALL_ASIDE}."
    ways = [" ".join([*first, f"To go on without them, {SET_ALL_ASIDE}."])] * is_feed
    return "\n".join([*ways, *sentences]) or CORRECT_IT


def _on_the_taps_schema(streams: list[CheckedStream]) -> list[str]:
    entries = {one.stream.spec.stream: one.stream.breaches.settings for one in streams}
    lines = msgspec.json.format(exact_json.dumps(entries), indent=0).decode()
    cost = ", and a stored column may widen to text" if any(one.stream.breaches.widens for one in streams) else ""
    advice = f'They break only the tap\'s own schema. If that is wrong{cost}, add to the config: "streams": {lines}'
    return [advice] if entries else []
