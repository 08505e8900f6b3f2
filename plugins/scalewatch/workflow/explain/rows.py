"""Turns one case's profiles into the rows that the store keeps of its explanation."""

import json
from collections import defaultdict
from dataclasses import asdict
from datetime import UTC, datetime
from functools import cached_property, partial
from statistics import median

from scalewatch.analysis.attribution import sentences
from scalewatch.analysis.attribution.account import (
    Account,
    attribute,
    attribute_memory,
    rank_splits,
)
from scalewatch.analysis.attribution.renames import as_named_now
from scalewatch.analysis.attribution.sides import MIN_PAIRS, Side, descheduled_share, is_disturbed
from scalewatch.model.contributions import contributions_json
from scalewatch.model.edits import Edits, no_edits
from scalewatch.model.names import digest
from scalewatch.model.placement import Placement, counted
from scalewatch.model.records import Explanation, Measurement, ProfileRecord
from scalewatch.probe.profiles import LIBRARY, Frame
from scalewatch.results.metrics import primary_of
from scalewatch.workflow.explain.profiled import Profiled, Question, is_command
from scalewatch.workflow.jobs.turns import Setting
from scalewatch.workflow.runs.run import Run

_SIDES = ("old", "new")
# A time that a command prints stands for its whole run if it is at least this part of it.
_WHOLE_RUN = 0.8
_MOST_KERNELS = 10


class Explainer:
    """Answers one question, for each of its cases."""

    def __init__(self, run: Run, question: Question) -> None:
        self._run, self._old, self._new = run, question.old, question.new
        self._of_memory = question.metric == "memory"
        self._of_scaling = self._old.placement.shape != self._new.placement.shape

    def is_in_doubt(self, case: Profiled) -> bool:
        return self._account(case).is_in_doubt

    def is_worth_counting(self, case: Profiled) -> bool:
        # A function that only queues kernels may draw no sample.
        may_queue = case.row.device != "cpu" and not is_command(self._run, case.row)
        if self._of_scaling or not (case.runs_python or may_queue):
            return False
        return bool(self._account(case).contributions)

    def rows_of(
        self, case: Profiled, finding: str | None
    ) -> tuple[Explanation, list[ProfileRecord]]:
        row, old, new = case.row, self._old, self._new
        known = {
            **row.key(),
            "id": digest(self._run.id, row.launch_id, row.case_label, finding, length=12),
            "run_id": self._run.id,
            "finding": finding,
            "commit": new.commit,
            "base": old.commit,
            "base_placement": old.placement.label,
            "recorded_at": datetime.now(UTC),
        }
        if case.pairs < MIN_PAIRS:
            problem = next(iter(case.problems), "only one side has this case")
            reason = problem.strip().partition("\n")[0].removesuffix(":")
            summary = f"`{row.case_label}` could not be profiled {_where(old, new)}: {reason}"
            return Explanation(**known, summary=summary), []

        account = self._account(case)
        sides = dict(zip(_SIDES, (account.old, account.new), strict=True))
        if self._of_memory:
            known |= {"old_bytes": account.old_seconds, "new_bytes": account.new_seconds}
        else:
            kernels = [*map(asdict, account.kernels[:_MOST_KERNELS])]
            known |= {
                "kernels": json.dumps(kernels) if kernels else None,
                "old_seconds": account.old_seconds,
                "new_seconds": account.new_seconds,
                "splits": json.dumps({name: rank_splits(side) for name, side in sides.items()}),
                "traffic": json.dumps({name: side.traffic for name, side in sides.items()}),
            }
        explanation = Explanation(
            **known,
            summary=self._summary(account, case),
            ratio=account.new_seconds / account.old_seconds,
            origin=json.dumps(asdict(account.origin)) if account.origin else None,
            causes=contributions_json(account.contributions),
            stack_ranks=account.leading_ranks,
            notes=tuple(_notes(account, row)),
        )
        return explanation, [
            stack for name, side in sides.items() for stack in _stacks(explanation, name, side)
        ]

    @cached_property
    def _edits(self) -> Edits:
        old, new = self._old.commit, self._new.commit
        return self._run.mirror.edits(old, new) if old and new and old != new else no_edits

    def _account(self, case: Profiled) -> Account:
        old, new = self._old.placement, self._new.placement
        before, after = case.sides(partial(as_named_now, edits=self._edits))
        if self._of_scaling:
            factor = _ideal_factor(old, new, case.row)
            ideal = before.scaled_ideally(factor, after.ranks, new.threads / old.threads)
            return attribute(ideal, after, same_setting=False)
        if self._of_memory:
            return attribute_memory(before, after, self._edits)
        return attribute(
            before, after, self._edits, same_setting=old == new, timed_part=case.timed_part
        )

    def _summary(self, account: Account, case: Profiled) -> str:
        old, new, name = self._old, self._new, case.row.case_label
        if self._of_scaling:
            sizes = _sizes(old.placement, new.placement)
            sentence = sentences.of_scaling(account, name, _where(old, new, sizes[1]), sizes[0])
        else:
            is_next = account.contributions and new.commit and self._edits is not no_edits
            is_next = is_next and self._run.mirror.parent(new.commit or "") == old.commit
            edited_by = "by this commit" if is_next else "between these commits"
            wording = sentences.of_memory if self._of_memory else sentences.of_change
            sentence = wording(account, name, _where(old, new), edited_by)
        if self._of_memory or not is_command(self._run, case.row):
            return sentence
        if (primary := primary_of(self._run.study, case.row.benchmark)) != "time":
            return sentences.of_part(sentence, primary, None)
        # Our own time has no source, and is that of the whole run.
        printed = [row.value for row in case.rows if row.value and row.source and not row.reference]
        part = median(printed) / account.new_seconds if printed else 1
        return sentences.of_part(sentence, primary, part) if part < _WHOLE_RUN else sentence


def _ideal_factor(old: Placement, new: Placement, row: Measurement) -> float:
    """Returns how a call's time would change under perfect scaling."""
    work = new.ranks / old.ranks if row.scaling == "weak" else 1
    return work * (old.workers / old.copies) / (new.workers / new.copies)


def _size(placement: Placement) -> str:
    if placement.nodes > 1:
        return counted(placement.nodes, "node")
    return counted(placement.ranks, "rank")


def _sizes(old: Placement, new: Placement) -> tuple[str, str]:
    """Names two placements by what differs."""
    if old.nodes != new.nodes:
        return counted(old.nodes, "node"), _size(new)
    if old.threads != new.threads:
        return counted(old.threads, "thread"), f"{_size(new)} of {counted(new.threads, 'thread')}"
    return _size(old), _size(new)


def _where(old: Setting, new: Setting, size: str = "") -> str:
    before, after = old.placement.variant, new.placement.variant
    variants = f" with {after}" if after else ""
    variants += f" against {before}" if before != after else ""
    return f"on {size or _size(new.placement)}{variants}"


def _notes(account: Account, row: Measurement) -> list[str]:
    profiles = [*account.old.profiles, *account.new.profiles]
    notes = list(dict.fromkeys(f"{spot}." for each in profiles for spot in each.blind_spots))
    if is_disturbed(account.old, account.new):
        taken = descheduled_share(account.old, account.new)
        notes.append(
            f"Other processes had the ranks' cores for {taken:.0%} of the "
            "time. That blurs the ratio and the shares, and counts as unexplained."
        )
    if row.metric == "memory":
        notes.append("Static arrays, stacks, mapped files and GPUs' memory count as unexplained.")
    elif account.kernels:
        notes.append("Among the causes, the kernels' time shows in the call that waits for them.")
    elif row.device != "cpu":
        notes.append("No GPU kernels were seen. Their time shows in the call that waits for them.")
    return notes


def _stacks(explanation: Explanation, name: str, side: Side) -> list[ProfileRecord]:
    merged: dict[tuple[str, tuple[str, ...]], float] = defaultdict(float)
    for stack, amount in side.stacks_on(explanation.stack_ranks, side.sites).items():
        frames = [*map(_label, stack.frames)]
        # Python has no frame for a native call, which the calling line names.
        own = [at for at, frame in enumerate(stack.frames) if frame.owner != LIBRARY]
        if stack.inside and own and own[-1] == len(frames) - 1:
            frames.append(stack.inside)
        merged[stack.site.activity, tuple(frames)] += amount
    of_memory = explanation.metric == "memory"
    return [
        ProfileRecord(
            study=explanation.study,
            explanation=explanation.id,
            side=name,
            activity=activity,
            frames=frames,
            seconds=None if of_memory else amount,
            bytes=amount if of_memory else None,
        )
        for (activity, frames), amount in sorted(merged.items())
    ]


def _label(frame: Frame) -> str:
    """Names a frame without its line, so that it is the same on both sides."""
    if frame.function and frame.file:
        return f"{frame.function} ({frame.file})"
    return frame.function or frame.file or "(unnamed)"
