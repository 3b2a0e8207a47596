"""Results that are curves."""

import dataclasses

import numpy as np


@dataclasses.dataclass(frozen=True, eq=False)
class Curve:
    """Named arrays, which compare by value."""

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(
            np.array_equal(values, getattr(other, name), equal_nan=True)
            for name, values in vars(self).items()
        )
