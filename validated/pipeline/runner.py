"""Running the graph: a thread for each step that is ready, up to `max_concurrency`."""

import math
import os
import queue
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from graphlib import TopologicalSorter
from pathlib import Path

from tenacity import Retrying, retry_if_result, sleep_using_event, stop_after_attempt, stop_when_event_set, wait_fixed

from validated.base import durable, exact_json, wording
from validated.base.errors import DataFailure, Failure, as_failure, failure_for
from validated.expectations.parameters import Parameters
from validated.pipeline.attempt import Attempt, stopped
from validated.pipeline.definition import Pipeline
from validated.pipeline.order import feeds
from validated.pipeline.processes import GRACE_SECONDS
from validated.pipeline.step import Step
from validated.result import RESULT_FILE, StepResult
from validated.runs.recording import Recording
from validated.workspaces.workspace import Shared

TICK_SECONDS = 0.1
LOG_TAIL_BYTES = 6000


class Runner:
    def __init__(
        self, pipeline: Pipeline, shared: Shared, parameters: Parameters, folder: Path, recording: Recording, lock: int
    ) -> None:
        self._pipeline = pipeline
        self._shared = shared
        self._parameters = parameters
        self._folder = folder
        self._lock = lock
        self._result, self._memory = (result := recording.result), recording.memory
        self._started = time.monotonic()
        self._stopping = threading.Event()
        self._finished: queue.Queue[str] = queue.Queue()
        self._threads: list[threading.Thread] = []
        result.steps = {
            name: StepResult(step.kind, step.after, step.settings.optional) for name, step in pipeline.steps.items()
        }

    def run(self, chosen: set[str], show: Callable[[float], None]) -> None:
        try:
            self._schedule(chosen, show)
        finally:
            self._stopping.set()
            for thread in self._threads:
                thread.join()
            for outcome in self._result.steps.values():
                if outcome.status == "waiting":
                    outcome.status, outcome.reason = "skipped", "The run was stopped."
            show(self._elapsed())
        outcomes = self._result.steps
        failed = {
            name: outcome for name, outcome in outcomes.items() if outcome.status == "failed" and not outcome.optional
        }
        if failed:
            problems = " ".join(
                f'The step "{name}" failed: {(outcome.reason or "").removeprefix(f"{name}: ")}'
                for name, outcome in failed.items()
            )
            done = [name for name, outcome in outcomes.items() if outcome.status == "succeeded"]
            states = [f"{name}: {outcome.data_state}" for name, outcome in failed.items() if outcome.data_state]
            states += [f"The work of {wording.listing(done)} stands."] if done else []
            self._result.data_state = " ".join(states) or None
            starts = " ".join(f"--from {name}" for name in failed)
            first = next(iter(failed.values()))
            raise failure_for(first.exit_code or 1)(
                problems, f"{first.advice or 'See its log.'} To resume, give {starts}."
            )

    def observe(self, name: str, outcome: StepResult) -> None:
        """Let later suites use what a step observed."""
        assert self._parameters.step_results
        folder = self._parameters.step_results / name
        folder.mkdir(parents=True, exist_ok=True)
        durable.replace(folder / RESULT_FILE, [exact_json.dumps({"streams": outcome.streams})])

    def _schedule(self, chosen: set[str], show: Callable[[float], None]) -> None:
        steps, outcomes = self._pipeline.steps, self._result.steps
        sorter = TopologicalSorter({name: step.after + step.waits_for for name, step in steps.items()})
        sorter.prepare()
        ready: list[str] = []
        running = 0
        while sorter.is_active():
            for name in sorter.get_ready():
                if self._skip(name, chosen):
                    self._finished.put(name)
                else:
                    ready.append(name)
            while ready and running < self._pipeline.settings.max_concurrency:
                running += 1
                self._start(steps[ready.pop(0)])
            show(self._elapsed())
            try:
                name = self._finished.get(timeout=TICK_SECONDS)
            except queue.Empty:
                continue
            running -= outcomes[name].status != "skipped"
            sorter.done(name)

    def _skip(self, name: str, chosen: set[str]) -> bool:
        outcomes = self._result.steps
        blockers = [
            earlier
            for earlier, outcome in outcomes.items()
            if outcome.status == "failed" and not outcome.optional and earlier in self._feeding(name)
        ]
        if name not in chosen:
            outcomes[name].status, outcomes[name].reason = "skipped", "It was not chosen."
        elif blockers:
            outcomes[name].status, outcomes[name].reason = "skipped", f"It comes after {', '.join(blockers)}."
            for blocker in blockers:
                outcomes[blocker].held_up.append(name)
        return outcomes[name].status == "skipped"

    def _feeding(self, name: str) -> set[str]:
        """The steps before one, with the loads that have turned out to feed any of them."""
        steps, outcomes, before = self._pipeline.steps, self._result.steps, self._pipeline.before(name)
        return before | {
            load
            for step in map(steps.__getitem__, {name, *before})
            for load in step.waits_for
            if any(feeds(steps[load], stream, step) for stream in outcomes[load].streams)
        }

    def _start(self, step: Step) -> None:
        outcome = self._result.steps[step.name]
        outcome.status, outcome.started_after = "running", self._elapsed()
        self._threads.append(threading.Thread(target=self._run_step, args=[step, outcome]))
        self._threads[-1].start()

    def _run_step(self, step: Step, outcome: StepResult) -> None:
        failure: Failure | None = stopped()
        try:
            folder = self._folder / "steps" / step.name
            folder.mkdir(parents=True)
            built = {name for name, other in self._pipeline.steps.items() if other.builds}
            shared = replace(self._shared, unready=sorted(built - {step.name, *self._pipeline.before(step.name)}))
            failure = Retrying(
                retry=retry_if_result(bool),
                stop=stop_after_attempt(1 + step.settings.retries) | stop_when_event_set(self._stopping),
                wait=wait_fixed(step.settings.retry_delay),
                sleep=sleep_using_event(self._stopping),
                retry_error_callback=lambda state: state.outcome and state.outcome.result(),
            )(
                lambda: self._attempt(
                    Attempt(
                        step,
                        shared,
                        self._parameters,
                        folder,
                        self._lock,
                        self._result.job,
                        self._memory.of_step(step.name),
                    ),
                    outcome,
                )
            )
            self.observe(step.name, outcome)
        except Exception as error:
            failure = as_failure(error)
        finally:
            outcome.seconds = round(self._elapsed() - (outcome.started_after or 0), 3)
            outcome.exit_code, outcome.reason = (failure.exit_code, failure.problem) if failure else (0, None)
            outcome.advice = failure.advice or None if failure else None
            outcome.status = "failed" if failure else "succeeded"
            self._finished.put(step.name)

    def _attempt(self, attempt: Attempt, outcome: StepResult) -> Failure | None:
        if self._stopping.is_set():
            return stopped()
        outcome.attempts += 1
        failure = self._supervise(attempt)
        self._note(attempt, outcome)
        return failure

    def _supervise(self, attempt: Attempt) -> Failure | None:
        """Run an attempt within its timeout. Its thread can be left behind, as a plugin's endless loop must be."""
        ended: list[Exception | None] = []

        def work() -> None:
            try:
                attempt.run()
                ended.append(None)
            except Exception as error:
                ended.append(error)

        thread, timeout = threading.Thread(target=work, daemon=True), attempt.step.settings.timeout
        deadline = time.monotonic() + (timeout or math.inf)
        thread.start()
        while thread.is_alive() and time.monotonic() < deadline and not self._stopping.is_set():
            thread.join(TICK_SECONDS)
        give_up = time.monotonic() + 2 * GRACE_SECONDS
        while thread.is_alive() and (attempt.is_publishing or time.monotonic() < give_up):
            attempt.interrupt()
            thread.join(TICK_SECONDS)
        succeeded = attempt.result is not None and attempt.result.published and attempt.result.success
        if ended and (succeeded or not attempt.stop.is_set()):
            return as_failure(ended[0], self._pipeline.settings.show_values) if ended[0] else None
        return stopped() if self._stopping.is_set() else DataFailure(f"It timed out after {timeout:g} s.")

    def _note(self, attempt: Attempt, outcome: StepResult) -> None:
        if result := attempt.result:
            outcome.streams, outcome.sources, outcome.data_state = result.streams, result.sources, result.data_state
            self._result.sources |= result.sources
            outcome.report_path = result.report_path and os.path.relpath(result.report_path, self._folder)
        if attempt.log.exists() and self._pipeline.settings.show_values:  # a log may quote records
            outcome.log_tail = _tail(attempt.log)

    def _elapsed(self) -> float:
        return round(time.monotonic() - self._started, 3)


def _tail(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - LOG_TAIL_BYTES, 0))
        return wording.without_escapes(file.read().decode(errors="replace"))
