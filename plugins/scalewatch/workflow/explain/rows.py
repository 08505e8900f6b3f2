"""Turns one case's profiles into the rows that the store keeps of its explanation."""

import json
from collections import defaultdict
from datetime import UTC, datetime

from scalewatch.analysis.attribution import sentences
from scalewatch.analysis.attribution.account import MIN_PAIRS, Account, attribute, rank_splits
from scalewatch.analysis.attribution.sides import Side
from scalewatch.model.contributions import contributions_json
from scalewatch.model.edits import Edits, no_edits
from scalewatch.model.names import digest
from scalewatch.model.placement import Placement, counted
from scalewatch.model.records import Explanation, Measurement, ProfileRecord
from scalewatch.probe.profiles import LIBRARY, Frame
from scalewatch.workflow.explain.profiled import Profiled, is_command
from scalewatch.workflow.jobs.turns import Setting
from scalewatch.workflow.runs.run import Run

_SIDES = ("old", "new")


def rows_of(
    run: Run, old: Setting, new: Setting, case: Profiled, finding: str | None
) -> tuple[Explanation, list[ProfileRecord]]:
    row = case.row
    known = {
        **row.key(),
        "id": digest(run.id, row.launch_id, row.case_label, finding, length=12),
        "run_id": run.id,
        "finding": finding,
        "commit": new.commit,
        "base": old.commit,
        "base_placement": old.placement.label,
        "recorded_at": datetime.now(UTC),
    }
    if case.pairs < MIN_PAIRS:
        reason = next(iter(case.problems), "only one side has this case").strip().partition("\n")[0]
        summary = f"`{row.case_label}` could not be profiled {_where(old, new)}: {reason}"
        return Explanation(**known, summary=summary), []

    account, summary = _account(run, old, new, case)
    sides = dict(zip(_SIDES, (account.old, account.new), strict=True))
    explanation = Explanation(
        **known,
        summary=summary,
        ratio=account.new_seconds / account.old_seconds,
        old_seconds=account.old_seconds,
        new_seconds=account.new_seconds,
        causes=contributions_json(account.contributions),
        splits=json.dumps({name: rank_splits(side) for name, side in sides.items()}),
        traffic=json.dumps({name: side.traffic for name, side in sides.items()}),
        notes=tuple(_notes(run, account, row)),
    )
    return explanation, [
        stack for name, side in sides.items() for stack in _stacks(explanation, name, side)
    ]


def is_in_doubt(run: Run, old: Setting, new: Setting, case: Profiled) -> bool:
    return case.pairs >= MIN_PAIRS and _account(run, old, new, case)[0].is_in_doubt


def _account(run: Run, old: Setting, new: Setting, case: Profiled) -> tuple[Account, str]:
    row, name, where = case.row, case.row.case_label, _where(old, new)
    before, after = (Side(profiles[: case.pairs]) for profiles in case.profiles)
    if old.placement.shape != new.placement.shape:
        ideal = before.scaled_ideally(_ideal_factor(old.placement, new.placement, row), after.ranks)
        account = attribute(ideal, after, same_setting=False)
        in_nodes = old.placement.nodes != new.placement.nodes
        smaller = counted(old.placement.nodes, "node") if in_nodes else _size(old.placement)
        return account, sentences.of_scaling(account, name, where, smaller)
    edits: Edits = no_edits
    edited_by = ""
    if old.commit and new.commit and old.commit != new.commit:
        edits = run.mirror.edits(old.commit, new.commit)
        is_next = run.mirror.parent(new.commit) == old.commit
        edited_by = "by this commit" if is_next else "between these commits"
    account = attribute(before, after, edits, same_setting=old.placement == new.placement)
    return account, sentences.of_change(account, name, where, edited_by)


def _ideal_factor(old: Placement, new: Placement, row: Measurement) -> float:
    """Returns how a call's time would change under perfect scaling."""
    work = new.ranks / old.ranks if row.scaling == "weak" else 1
    return work * (old.workers / old.copies) / (new.workers / new.copies)


def _size(placement: Placement) -> str:
    if placement.nodes > 1:
        return counted(placement.nodes, "node")
    return counted(placement.ranks, "rank")


def _where(old: Setting, new: Setting) -> str:
    before, after = old.placement.variant, new.placement.variant
    variants = f" with {after}" if after else ""
    variants += f" against {before}" if before != after else ""
    return f"on {_size(new.placement)}{variants}"


def _notes(run: Run, account: Account, row: Measurement) -> list[str]:
    profiles = [*account.old.profiles, *account.new.profiles]
    notes = list(dict.fromkeys(f"{spot}." for each in profiles for spot in each.blind_spots))
    if account.is_disturbed:
        notes.append(
            f"Other processes had the ranks' cores for {account.descheduled_share:.0%} of the "
            "time. That blurs the ratio and the shares, and counts as unexplained."
        )
    if is_command(run, row):
        notes.append("A command is profiled from start to exit, whatever time it prints itself.")
    if row.device != "cpu":
        notes.append("GPU kernels are not seen. Their time shows in the call that waits for them.")
    return notes


def _stacks(explanation: Explanation, name: str, side: Side) -> list[ProfileRecord]:
    merged: dict[tuple[str, tuple[str, ...]], float] = defaultdict(float)
    for site, stacks in side.stacks.items():
        for stack, seconds in stacks.items():
            frames = [*map(_label, stack.frames)]
            # Python has no frame for a native call, which the calling line names.
            own = [at for at, frame in enumerate(stack.frames) if frame.owner != LIBRARY]
            if stack.inside and own and own[-1] == len(frames) - 1:
                frames.append(stack.inside)
            merged[site.activity, tuple(frames)] += seconds
    return [
        ProfileRecord(
            study=explanation.study,
            explanation=explanation.id,
            side=name,
            activity=activity,
            frames=frames,
            seconds=seconds,
        )
        for (activity, frames), seconds in sorted(merged.items())
    ]


def _label(frame: Frame) -> str:
    """Names a frame without its line, so that it is the same on both sides."""
    if frame.function and frame.file:
        return f"{frame.function} ({frame.file})"
    return frame.function or frame.file or "(unnamed)"
