"""A sized case in words and as a table, for the terminal and for a proposal."""

from dataclasses import dataclass

from scalewatch.model import wording
from scalewatch.model.placement import counted
from scalewatch.results.history import History
from scalewatch.results.line import machine_of
from scalewatch.results.sizing import Advice, Option, Sizing

_UNKNOWN = "\N{EN DASH}"


@dataclass(frozen=True)
class Question:
    calls: int
    efficiency: float
    within: float | None
    """A deadline in seconds, which decides in place of the efficiency."""


@dataclass(frozen=True)
class SizedCase:
    history: History
    sizing: Sizing
    question: Question

    @property
    def recommended(self) -> Advice:
        asked = self.question
        if asked.within:
            return self.sizing.within(asked.within, asked.calls)
        return self.sizing.keeping(asked.efficiency)

    @property
    def title(self) -> str:
        series, slot = self.sizing.series, self.history.slots[self.sizing.slot]
        under = f" under {series.variant}" if series.variant else ""
        return f"{series.case_label}{under} on {machine_of(series)}, at {slot.label}"

    def table(self) -> tuple[list[str], list[list[str]]]:
        """Returns the headings and the cells. Without energy there is no column for it."""
        headings = ["Placement", "Time of a call", "Range", "Efficiency", "Time of all"]
        headings += ["Node-hours", "Core-hours", "kWh"]
        rows = list(map(self._cells, self.sizing.options))
        kept = [n for n in range(len(headings)) if any(row[n] != _UNKNOWN for row in rows)]
        return [headings[n] for n in kept], [[row[n] for n in kept] for row in rows]

    def advice(self) -> list[str]:
        best, frugal = self.recommended, self.sizing.least_energy()
        sentences = [f"No size is recommended: {best.reason}."]
        if best.option:
            sentences = [f"Ask for {self._cost(best.option)}: {best.reason}."]
        if best.option and (bargain := self.sizing.bargain_beside(best.option)):
            sentences.append(f"Where whole nodes are charged, {self._cost(bargain)} gives more.")
        if frugal.option:
            sentences.append(
                f"The least energy, {frugal.reason}, takes {self._cost(frugal.option)}."
            )
        elif any(each.joules for each in self.sizing.options):
            sentences.append(f"The least energy is not named: {frugal.reason}.")
        failed = (each for each in self.sizing.options if each.error)
        return sentences + [f"On {self._name(each)} it failed: {each.error}" for each in failed]

    def _name(self, option: Option) -> str:
        at = option.placement
        if not option.knows_cores:
            return counted(at.nodes, "node")
        return ", ".join(part for part in at.under("").label_parts if part != "cpu")

    def _cost(self, option: Option) -> str:
        calls = self.question.calls
        parts = [
            wording.duration(option.seconds(calls) or 0),
            f"{_figure(option.node_hours(calls))} node-hours",
            *([f"{_figure(option.kwh(calls))} kWh"] if option.joules else []),
        ]
        size = counted(option.placement.nodes, "node")
        is_ambiguous = sum(o.placement.nodes == option.placement.nodes for o in self.sizing.options)
        return f"{self._name(option) if is_ambiguous > 1 else size} ({', '.join(parts)})"

    def _cells(self, option: Option) -> list[str]:
        calls, seconds = self.question.calls, option.seconds(self.question.calls)
        spread = _UNKNOWN
        if option.time and option.low and option.high:
            spread = wording.interval(option.low / option.time, option.high / option.time)
        return [
            self._name(option) + ("" if option.measured else " (predicted)"),
            wording.value(option.time, "s")
            if option.time
            else "failed" * bool(option.error) or _UNKNOWN,
            spread,
            f"{option.efficiency:.0%}" if option.efficiency else _UNKNOWN,
            wording.duration(seconds) if seconds else _UNKNOWN,
            *map(_figure, (option.node_hours(calls), option.core_hours(calls), option.kwh(calls))),
        ]


def _figure(number: float | None) -> str:
    if number is None:
        return _UNKNOWN
    return f"{number:,.0f}" if number >= 99.95 else f"{number:#.3g}"
