"""The two labels of a binary metric."""

from collections.abc import Iterable
from typing import Any, Self

from streamfit.states.kernels import Floats, Ints
from streamfit.states.state import ClashError, Dump, State, Undo, require


class BinaryLabels(State):
    """Refuses a third label. All slots share the labels, so groups agree on what is positive."""

    def __init__(self, pos_label: int | str, remedy: str) -> None:
        self.pos_label, self.remedy = pos_label, remedy
        self.seen: dict[int | str, str] = {}  # label: the argument that brought it

    def add(self, labels: Iterable[Any], argument: str) -> None:
        for label in labels:
            if label in self.seen:
                continue
            if len(self.seen) == 2:
                first, second = self.seen
                raise ClashError(
                    argument, f"{label!r} is a third label after {first!r} and {second!r}; "
                    f"{self.remedy}"
                )  # fmt: skip
            seen = {**self.seen, label: argument}
            other_type = isinstance(label, str) != isinstance(self.pos_label, str)
            if other_type or (len(seen) == 2 and self.pos_label not in seen):
                raise ClashError(
                    argument,
                    f"pos_label={self.pos_label!r} cannot be one of the labels {list(seen)}; "
                    f"name the positive one with pos_label=, or {self.remedy}",
                )
            self.seen = seen

    def negative(self, expected: Iterable[Any]) -> int | str:
        """The label that is not positive, or a stand-in until it has been seen."""
        pos_label = self.pos_label
        stand_in = f"not {pos_label}" if isinstance(pos_label, str) else int(not pos_label)
        return next((label for label in (*self.seen, *expected) if label != pos_label), stand_in)

    def merge(self, other: Self, slot_map: Ints | None, undo: Undo | None) -> None:
        if undo:
            undo.keep_attributes(self)
        for label, argument in other.seen.items():
            self.add([label], argument)

    def scaled(self, factors: Floats) -> Self:
        return self.copy()

    def dump(self) -> Dump:
        return {"labels": sorted(self.seen)}

    def restore(self, dump: Dump, size: int) -> None:
        require(all(type(label) in (int, str) for label in dump["labels"]), "a label's type")
        self.add(dump["labels"], "y_true")
