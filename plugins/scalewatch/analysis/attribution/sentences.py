"""Puts an account into words."""

from scalewatch.analysis.attribution.account import Account
from scalewatch.analysis.attribution.counts import differ
from scalewatch.analysis.attribution.exchanges import changed_routines
from scalewatch.analysis.attribution.kernels import leading_kernel
from scalewatch.analysis.attribution.sides import LIKELY, SERIAL, certainty, is_large
from scalewatch.model.contributions import Contribution, Origin, rank_ranges
from scalewatch.model.wording import percent, slowdown, value
from scalewatch.probe.profiles import Traffic

_LOSSES = {
    "imbalance": "imbalance",
    "communication": "communication",
    "threads": "threads that wait or have nothing to do",
    "compute": "work that did not shrink",
    "idle": "idling that did not shrink",
}
# A second cause is told if it is at least this part of the first.
_WORTH_TELLING = 0.5


def of_change(account: Account, name: str, where: str, edited_by: str) -> str:
    """Words a comparison. `where` is as `on 8 nodes`, and `edited_by` as `by this commit`."""
    if not account.contributions:
        messages = _traffic(account, None, "although")
        return f"`{name}` shows no difference {where} beyond the noise of its launches{messages}."
    opening = f"`{name}` is {slowdown(account.new_seconds / account.old_seconds)} {where}"
    on_gpu = _on_gpu(account)
    # The wait at the end of a call lies in no function, and would only say what the GPU's does.
    tells_host = account.named and (account.named[0].function or not on_gpu)
    clauses = "; ".join(filter(None, [_clauses(account, edited_by) if tells_host else "", on_gpu]))
    if not clauses:
        return f"{opening}, but no function or message accounts for that."
    sign, sides = 1 if account.contributions[0].amount > 0 else -1, (account.old, account.new)
    is_sure = sign * certainty(*(side.seconds for side in sides)) > LIKELY - 1 or is_large(*sides)
    if not is_sure:
        return f"`{name}` varies too much {where} to give its change, but {clauses}."
    return f"{opening}: {clauses}{'' if on_gpu else _caveat(account)}."


def of_memory(account: Account, name: str, where: str, edited_by: str) -> str:
    before, after = (value(each, "B") for each in (account.old_seconds, account.new_seconds))
    if not account.contributions:
        return f"`{name}` shows no difference {where} in its peak memory, which is {after}."
    opening = f"`{name}` has a peak memory of {after} in place of {before} {where}"
    if not account.named:
        return f"{opening}, but no allocation accounts for that."
    return f"{opening}: {_clauses(account, edited_by)}{_caveat(account)}."


def of_part(sentence: str, metric: str, part: float | None) -> str:
    """Adds that a command's own figure covers only this part of what was profiled, if known."""
    covers = f"covers only {percent(part)}" if part else "may cover only a part"
    return f"{sentence.removesuffix('.')}; that is the whole run, of which its `{metric}` {covers}."


def of_scaling(account: Account, name: str, where: str, reference: str) -> str:
    """Words the efficiency that is lost, where the account's old side is the ideal."""
    efficiency = account.old_seconds / account.new_seconds
    opening = f"`{name}` has {efficiency:.0%} efficiency {where}, against {reference}"
    if not account.contributions:
        return f"{opening}, which is within the noise of scaling perfectly."
    losses = {
        words: [each for each in account.named if each.kind == kind and each.amount > 0]
        for kind, words in _LOSSES.items()
    }
    totals = {words: sum(each.amount for each in some) for words, some in losses.items() if some}
    parts = [
        f"{totals[words] / account.new_seconds:.0%} of its time to {words} "
        f"({_culprit(losses[words][0])})"
        for words in sorted(totals, key=lambda words: -totals[words])
    ]
    if not parts:
        return f"{opening}, and no function or message accounts for a loss."
    listed = " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
    return f"{opening}: it loses {listed}."


def _on_gpu(account: Account) -> str:
    kernels = account.kernels
    if not (kernel := leading_kernel(kernels, account.old, account.new)):
        return ""
    before, after = kernel.runs
    if not (before and after):
        runs = "is new" if after else "no longer runs"
    elif differ(kernel.runs):
        runs = f"runs {_times(after)} in place of {_times(before)}"
    else:
        runs = "runs as often as before"
    amount = _more_or_less(sum(each.change for each in kernels), "s")
    return f"the GPU works {amount}, above all in `{kernel.label}`, which {runs}"


def _caveat(account: Account) -> str:
    explains_under_half = sum(each.share or 0 for each in account.named) < 1 / 2
    return "; most of the difference is unexplained" if explains_under_half else ""


def _clauses(account: Account, edited_by: str) -> str:
    """Tells the origin, and then where its time went."""
    first, *others = account.named[:2]
    origin = account.origin
    if not origin:
        clauses = [_clause(account, first, edited_by)]
    elif differ(first.calls) and first.calls_of != origin.function and not first.ranks:
        clauses = [f"{_edit(origin, edited_by)} {_calls_now(first, origin)}"]
    else:
        clauses = [f"because of {_edit(origin, edited_by)}, {_clause(account, first, '', origin)}"]
    told = [each for each in others if each.amount / first.amount >= _WORTH_TELLING]
    return "; ".join([*clauses, *(_clause(account, each, edited_by) for each in told)])


def _edit(origin: Origin, edited_by: str) -> str:
    what = " of the old commit, removed" if origin.removed else ", changed"
    return f"`{origin.function}` ({origin.file}:{origin.line}{what} {edited_by})"


def _calls_now(cause: Contribution, origin: Origin) -> str:
    assert cause.calls
    (before, after), callee = cause.calls, f"`{cause.calls_of}`"
    if cause.function and cause.function not in (cause.calls_of, origin.function):
        callee += f", through `{cause.function}`,"
    verb = "holds" if cause.kind == "memory" else "takes"
    if not after:
        return f"no longer calls {callee.rstrip(',')}, and so {verb} {_amount(cause)}"
    instead = f" in place of {_times(before)}" if before else ""
    return f"now calls {callee} {_times(after)}{instead}, which {verb} {_amount(cause)}"


def _amount(cause: Contribution) -> str:
    return _more_or_less(cause.amount, cause.unit)


def _more_or_less(amount: float, unit: str) -> str:
    return f"{value(abs(amount), unit)} {'more' if amount > 0 else 'less'}"


def _clause(
    account: Account, cause: Contribution, edited_by: str, origin: Origin | None = None
) -> str:
    is_loss, amount, place = cause.amount > 0, _amount(cause), _place(cause, edited_by, origin)
    if cause.kind == "communication":
        return f"communication takes {amount} {place}{_traffic(account, cause.inside)}"
    if cause.kind == "threads":
        return _threads(cause, place)
    place += _count(cause)
    alone = len(cause.ranks) == 1
    some = f"rank {cause.ranks[0]}" if alone else f"ranks {rank_ranges(cause.ranks)}"
    everyone = "every rank" if account.new.ranks > 1 else "it"
    if cause.kind == "memory":
        holds = f"{some} hold{'s' * alone}" if cause.ranks else f"{everyone} holds"
        return f"{holds} {amount} that was allocated {place}"
    if cause.kind != "imbalance":
        verb = "idles" if cause.kind == "idle" else "computes"
        who = f"{everyone} waits for {cause.awaited}, which" if cause.awaited else everyone
        return f"{who} {verb} {amount} {place}"
    routine = account.where_others_wait(1 if is_loss else -1)
    at = f"in `{routine}`" if routine else "at the end"
    if len(cause.ranks) == account.new.ranks:
        return f"the ranks take turns to spend {amount} {place}, while the others wait {at}"
    one_other = account.new.ranks - len(cause.ranks) == 1
    others = "the other rank waits" if one_other else "the other ranks wait"
    waiting = f"{others} {'' if is_loss else 'less '}for {'it' if alone else 'them'} {at}"
    return f"{some} spend{'s' * alone} {amount} {place}, and {waiting}"


def _threads(cause: Contribution, place: str) -> str:
    before, after = cause.busy_threads or (0, 0)
    if abs(min(before, after) - 1) < SERIAL - 1 and max(before, after) >= 1.5:
        many = f"{max(before, after):.1f} threads at work on average"
        how = (
            f"now runs in parallel, with {many}"
            if after > before
            else f"has one thread in place of {many}"
        )
        return f"the loop {place} {how}, which takes {_amount(cause)}"
    busy = f", where {after:.1f} are at work on average in place of {before:.1f}" if before else ""
    return f"threads wait {_amount(cause)} for each other {place}{busy}"


def _count(cause: Contribution) -> str:
    """Tells whether the function became slower or is called more."""
    if not cause.calls:
        return ""
    before, after = cause.calls
    if not differ(cause.calls):
        return ", with as many calls as before"
    if not (before and after):
        return f", as `{cause.calls_of}` is {'now' if after else 'no longer'} called"
    return f", with `{cause.calls_of}` called {_times(after)} in place of {_times(before)}"


def _place(cause: Contribution, edited_by: str, origin: Origin | None) -> str:
    if not cause.function:
        return f"in `{cause.inside}`" if cause.inside else "in code that has no name"
    remarks = [cause.location] if cause.location else []
    if edited_by and cause.location in cause.changed_lines:
        remarks.append(f"changed {edited_by}")
    text = f"in `{cause.function}`" + (f" ({', '.join(remarks)})" if remarks else "")
    if origin and origin.function == cause.function and not origin.removed:
        text = "there" if cause.line in (origin.line, None) else f"at its line {cause.line}"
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
