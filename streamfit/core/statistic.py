"""A statistic is a recipe for a state: what it reads from a block, and what it requires of it."""

import copy
import enum
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from streamfit.core.block import Block
from streamfit.core.gate import Gate, through_all
from streamfit.core.numbers import Fault, total_weight, weights, weighty
from streamfit.errors import SettingError
from streamfit.states.kernels import BUFFERED_ROWS, Floats, Ints, Kernel
from streamfit.states.moments import Moments
from streamfit.states.runs import Runs
from streamfit.states.state import Bundle, S
from streamfit.states.sums import Sums
from streamfit.states.tally import Tally

V = TypeVar("V")


class Order(enum.IntEnum):
    """When the order of the rows matters."""

    NEVER, WITHOUT_POSITIONS, ALWAYS = range(3)


class Statistic(ABC, Generic[S, V]):
    """Builds a state of type S, which reads as a V.

    Statistics with one `key` are the same, so metrics share them. The key also names the state in
    saved files, and so must not change.
    """

    key: str
    # The arguments that it reads, each a "number", "label", "key", "position" or "time".
    roles: Mapping[str, str] = {}
    scratch = 1  # about how many float64 arrays it makes of a block
    order = Order.NEVER
    decays = True
    # What a single row's plain y_true and y_pred must pass, beyond the gate, to be buffered.
    row_tests: tuple[Callable[[Any, Any], bool], ...] = ()
    windowed = False
    sketched = False
    takes_rows = True
    takes_history = False

    @abstractmethod
    def new_state(self) -> S: ...

    def faults(self, block: Block) -> Iterable[Fault | None]:
        """The block's invalid rows. Raises for input that no policy excuses."""
        return ()

    @abstractmethod
    def absorb(self, state: S, block: Block) -> None:
        """Add a block that has no faults and at least one row."""

    def summand(self, state: S, block: Block) -> tuple[Sums | Moments, Floats] | None:
        """Where absorbing is adding a value for each row to a state: that state and the values."""
        return None

    @abstractmethod
    def read(self, state: S, size: int) -> V: ...

    def gate(self, state: S) -> Gate:
        """What it demands of a single row that is to wait in the buffer."""
        return {}

    def kernels(self) -> Iterable[Kernel[..., Any]]:
        """What absorbing buffered rows may run."""
        return self.new_state().kernels

    def left_out(self, state: S) -> int:
        """Invalid values that only the state can count."""
        return 0

    def joined(self, twin: Self) -> Self:
        """The statistic that serves both this and another with its key."""
        return self

    def refining(self, state: S, size: int) -> "Statistic[Any, Any] | None":
        """A statistic with this key to sharpen `state` in a further pass; None if it is exact."""
        return None

    def refine(self, state: S, refined: Any, refining: Any) -> None:
        """Sharpen `state` with the state that `refining` has built."""
        raise NotImplementedError


class Count(Statistic[Tally, Floats]):
    """The rows in each slot, or their weight: two ways to read one state."""

    key, scratch = "tally", 0

    def __init__(self, weighted: bool) -> None:
        self.weighted = weighted

    def new_state(self) -> Tally:
        return Tally()

    def absorb(self, state: Tally, block: Block) -> None:
        if block.slots is not None:
            state.add(weights(block), block.slots, block.size)
        else:
            state.add_total(block.rows, None if weights(block) is None else total_weight(block))

    def read(self, state: Tally, size: int) -> Floats:
        return state.weights(size) if self.weighted else state.counts(size)


ROWS, WEIGHT = Count(weighted=False), Count(weighted=True)


class Reading:
    """The statistics of a snapshot, each read once."""

    def __init__(self, state: Bundle, size: int) -> None:
        self.state, self.size = state, size
        self._values: dict[str, Any] = {}
        # Within a group or window: the reading around it, and the slot there of each slot here.
        self.outer: tuple[Reading, Ints] | None = None
        # For slots merged to be read: the reading they came from, and where each one went.
        self.source: tuple[Reading, Ints] | None = None
        self.further_maps: Sequence[Ints] = ()

    def __getitem__(self, statistic: Statistic[Any, V]) -> V:
        if isinstance(statistic, Count):
            return statistic.read(self.state_of(statistic), self.size)  # type: ignore[return-value]
        if statistic.key not in self._values:
            self._values[statistic.key] = statistic.read(self.state_of(statistic), self.size)
        return self._values[statistic.key]

    def state_of(self, statistic: Statistic[S, Any]) -> S:
        if statistic.key not in self.state.states:
            assert self.source is not None
            source, slot_map = self.source
            merged = statistic.new_state()
            for each in (slot_map, *self.further_maps):
                merged.merge(source.state_of(statistic), each, None)
            self.state.states[statistic.key] = merged
        return self.state.states[statistic.key]

    def merged(self, slot_maps: Sequence[Ints], size: int) -> "Reading":
        """Slot i merged into slot `map[i]` of each map, for only the statistics that are read."""
        reading = Reading(Bundle({}), size)
        reading.source, reading.further_maps = (self, slot_maps[0]), slot_maps[1:]
        if self.outer is not None:
            outer, outer_slots = self.outer
            slots, kept = np.zeros(size, np.int64), slot_maps[0] >= 0
            slots[slot_maps[0][kept]] = outer_slots[kept]
            reading.outer = outer, slots
        return reading

    def within(self, outer: "Reading", slots: Ints | None = None) -> "Reading":
        """Notes the reading around this one; by default the two have the same slots."""
        self.outer = outer, np.arange(self.size) if slots is None else slots
        return self


class Plan(Statistic[Bundle, Reading]):
    """The distinct statistics of an accumulator, and its row count."""

    key = "plan"
    _BASIC_ROLES: ClassVar = {"y_true": "label", "y_pred": "label", "sample_weight": "number"}

    def __init__(self, statistics: Iterable[Statistic[Any, Any]]) -> None:
        self.statistics: dict[str, Statistic[Any, Any]] = {}
        for each in (*statistics, ROWS):
            twin = self.statistics.get(each.key)
            self.statistics[each.key] = each if twin is None else twin.joined(each)
        members = self.statistics.values()
        self.order = max(each.order for each in members)
        self.decays = all(each.decays for each in members)
        self.row_tests = tuple(test for each in members for test in each.row_tests)
        self.windowed = any(each.windowed for each in members)
        self.sketched = any(each.sketched for each in members)
        self.scratch = sum(each.scratch for each in members)
        self._for_rows = [each for each in members if each.takes_rows]
        self._for_history = [each for each in members if each.takes_history]
        self.takes_history = bool(self._for_history)
        roles = dict(self._BASIC_ROLES)
        for each in members:  # labels that another member reads as numbers are numbers
            roles |= {name: role for name, role in each.roles.items() if role != "label"}
        self.roles = roles
        takers = [each for each in self._for_rows if each.key != ROWS.key]
        if len({each.roles.get("y_pred") == "models" for each in takers}) > 1:
            raise SettingError(
                "a set cannot hold a Compare beside other metrics; put the set inside it"
            )

    def new_state(self) -> Bundle:
        return Bundle({key: each.new_state() for key, each in self.statistics.items()})

    def faults(self, block: Block) -> Iterable[Fault | None]:
        for each in self._for_history if block.history else self._for_rows:
            yield from each.faults(block)

    def absorb(self, state: Bundle, block: Block) -> None:
        members = self._for_history if block.history else self._for_rows
        if block.slots is not None and block.rows > BUFFERED_ROWS and not block.history:
            members = self._absorb_together(state, block, block.slots)
        for each in members:
            each.absorb(state.states[each.key], block)

    def _absorb_together(
        self, state: Bundle, block: Block, slots: Ints
    ) -> list[Statistic[Any, Any]]:
        """Absorbs all the sums and moments in one pass, and returns the other statistics."""
        if weighty(block) is not block:
            return self._for_rows
        summands = {
            each.key: each.summand(state.states[each.key], block) for each in self._for_rows
        }
        summed, centred = (
            [pair for pair in summands.values() if pair and type(pair[0]) is kind]
            for kind in (Sums, Moments)
        )
        if not summed + centred:
            return self._for_rows
        states = (
            [state.states[ROWS.key]],
            [pair[0] for pair in summed],
            [pair[0] for pair in centred],
        )
        state.runs = state.runs or Runs(*states, weighted=weights(block) is not None)
        state.runs.add(
            [values for _, values in summed + centred], weights(block), slots, block.size
        )
        return [each for each in self._for_rows if not summands[each.key] and each.key != ROWS.key]

    def read(self, state: Bundle, size: int) -> Reading:
        return Reading(state, size)

    def gate(self, state: Bundle) -> Gate:
        return through_all(each.gate(state.states[each.key]) for each in self._for_rows)

    def kernels(self) -> Iterator[Kernel[..., Any]]:
        for each in self.statistics.values():
            yield from each.kernels()

    def left_out(self, state: Bundle) -> int:
        return sum(each.left_out(state.states[key]) for key, each in self.statistics.items())

    def refining(self, state: Bundle, size: int) -> "Plan | None":
        parts = [each.refining(state.states[key], size) for key, each in self.statistics.items()]
        return Plan(filter(None, parts)) if any(parts) else None

    def refine(self, state: Bundle, refined: Bundle, refining: "Plan") -> None:
        for key, part in refining.statistics.items():
            if key != ROWS.key:
                self.statistics[key].refine(state.states[key], refined.states[key], part)


class Wrapping(Statistic[S, V]):
    """Keeps a plan's state, as `inner`, in a state of its own."""

    def __init__(self, kind: str, plan: Plan) -> None:
        self.key, self.plan = f"{kind}[{', '.join(sorted(plan.statistics))}]", plan
        self.roles, self.scratch = plan.roles, plan.scratch + 1
        self.order, self.takes_history = plan.order, plan.takes_history
        self.decays, self.row_tests = plan.decays, plan.row_tests
        self.windowed, self.sketched = self.windowed or plan.windowed, plan.sketched

    def faults(self, block: Block) -> Iterable[Fault | None]:
        return self.plan.faults(block)

    def gate(self, state: Any) -> Gate:
        return self.plan.gate(state.inner)

    def kernels(self) -> Iterable[Kernel[..., Any]]:
        return *super().kernels(), *self.plan.kernels()

    def left_out(self, state: Any) -> int:
        return self.plan.left_out(state.inner)

    def joined(self, twin: Self) -> Self:
        joined = copy.copy(self)
        joined.plan = Plan([*self.plan.statistics.values(), *twin.plan.statistics.values()])
        return joined
