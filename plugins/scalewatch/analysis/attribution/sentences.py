"""Puts an account into words."""

from scalewatch.analysis.attribution.account import Account
from scalewatch.analysis.attribution.exchanges import changed_routines
from scalewatch.analysis.attribution.sides import LIKELY, certainty
from scalewatch.model.contributions import Contribution, rank_ranges
from scalewatch.model.wording import slowdown, value
from scalewatch.probe.profiles import Traffic

_LOSSES = {
    "imbalance": "imbalance",
    "communication": "communication",
    "compute": "work that did not shrink",
    "idle": "idling that did not shrink",
}
# A second cause is told if it is at least this part of the first.
_WORTH_TELLING = 0.5


def of_change(account: Account, name: str, where: str, edited_by: str) -> str:
    """Words a comparison. `where` is as `on 8 nodes`, and `edited_by` as `by this commit`."""
    named = _named(account)
    if not account.contributions:
        messages = _traffic(account, None, "although")
        return f"`{name}` shows no difference {where} beyond the noise of its launches{messages}."
    ratio = account.new_seconds / account.old_seconds
    sign = 1 if account.contributions[0].seconds > 0 else -1
    opening = f"`{name}` is {slowdown(ratio)} {where}"
    if not named:
        return f"{opening}, but no function or message accounts for that."
    told = [each for each in named[:2] if each.seconds / named[0].seconds >= _WORTH_TELLING]
    clauses = "; ".join(_clause(account, each, edited_by) for each in told)
    if sign * certainty(account.old.seconds, account.new.seconds) <= LIKELY - 1:
        return f"`{name}` varies too much {where} to give its change, but {clauses}."
    explains_under_half = sum(each.share or 0 for each in named) < 1 / 2
    caveat = "; most of the difference is unexplained" if explains_under_half else ""
    return f"{opening}: {clauses}{caveat}."


def of_scaling(account: Account, name: str, where: str, reference: str) -> str:
    """Words the efficiency that is lost, where the account's old side is the ideal."""
    efficiency = account.old_seconds / account.new_seconds
    opening = f"`{name}` has {efficiency:.0%} efficiency {where}, against {reference}"
    if not account.contributions:
        return f"{opening}, which is within the noise of scaling perfectly."
    losses = {
        words: [each for each in _named(account) if each.kind == kind and each.seconds > 0]
        for kind, words in _LOSSES.items()
    }
    totals = {words: sum(each.seconds for each in some) for words, some in losses.items() if some}
    parts = [
        f"{totals[words] / account.new_seconds:.0%} of its time to {words} "
        f"({_culprit(losses[words][0])})"
        for words in sorted(totals, key=lambda words: -totals[words])
    ]
    if not parts:
        return f"{opening}, and no function or message accounts for a loss."
    listed = " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
    return f"{opening}: it loses {listed}."


def _named(account: Account) -> list[Contribution]:
    return [each for each in account.contributions if each.kind != "unexplained"]


def _clause(account: Account, cause: Contribution, edited_by: str) -> str:
    is_loss, several = cause.seconds > 0, account.new.ranks > 1
    amount = f"{value(abs(cause.seconds), 's')} {'more' if is_loss else 'less'}"
    place = _place(cause, edited_by)
    if cause.kind == "communication":
        return f"communication takes {amount} {place}{_traffic(account, cause.inside)}"
    if cause.kind != "imbalance":
        verb = "idles" if cause.kind == "idle" else "computes"
        return f"{'every rank' if several else 'it'} {verb} {amount} {place}"
    routine = account.where_others_wait(1 if is_loss else -1)
    at = f"in `{routine}`" if routine else "at the end"
    if len(cause.ranks) == account.new.ranks:
        return f"the ranks take turns to spend {amount} {place}, while the others wait {at}"
    alone = len(cause.ranks) == 1
    late = f"rank {cause.ranks[0]} spends" if alone else f"ranks {rank_ranges(cause.ranks)} spend"
    one_other = account.new.ranks - len(cause.ranks) == 1
    others = "the other rank waits" if one_other else "the other ranks wait"
    whom = "it" if alone else "them"
    return f"{late} {amount} {place}, and {others} {'' if is_loss else 'less '}for {whom} {at}"


def _place(cause: Contribution, edited_by: str) -> str:
    if not cause.function:
        return f"in `{cause.inside}`" if cause.inside else "in code that has no name"
    remarks = [cause.location] if cause.location else []
    if cause.location in cause.changed_lines:
        remarks.append(f"changed {edited_by}")
    elif cause.changed_lines:
        remarks.append(f"by way of {cause.changed_lines[0]}, changed {edited_by}")
    text = f"in `{cause.function}`" + (f" ({', '.join(remarks)})" if remarks else "")
    return f"{text}, inside `{cause.inside}`" if cause.inside else text


def _culprit(cause: Contribution) -> str:
    names = [f"`{name}`" for name in (cause.inside, cause.function) if name]
    late = f" on rank{'s' if cause.ranks[1:] else ''} {rank_ranges(cause.ranks)}"
    return (" in ".join(names) or "unnamed code") + (late if cause.ranks else "")


def _traffic(account: Account, routine: str | None, conjunction: str = "where") -> str:
    """Tells how the routine's calls or bytes changed, or else those of the one that did."""
    changed = changed_routines(account.old, account.new)
    uses = {
        name: [side.traffic.get(name, Traffic(0, 0)) for side in (account.old, account.new)]
        for name in sorted(changed)
    }
    if not uses:
        return ""
    by_bytes = max(uses, key=lambda n: abs((uses[n][1].bytes or 0) - (uses[n][0].bytes or 0)))
    name = routine if routine in uses else by_bytes
    old, new = uses[name]
    subject = "which" if name == routine else f"{conjunction} `{name}`"
    if not (old.calls and new.calls):
        return f", {subject} is {'new' if new.calls else 'no longer called'}"
    if new.calls != old.calls and (name == routine or new.bytes == old.bytes):
        return f", {subject} is called {_times(new.calls)} instead of {_times(old.calls)}"
    before, after = (value(each.bytes or 0, "B") for each in (old, new))
    return f", {subject} moves {after} a rank instead of {before}"


def _times(count: float) -> str:
    spelled = f"{count:,.0f}" if count >= 10 else f"{count:.2g}"
    return {"1": "once", "2": "twice"}.get(spelled, f"{spelled} times")
