"""A data frame that lies on a cluster, as a source for `evaluate`."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

from streamfit.core.accumulator import Accumulator
from streamfit.errors import SettingError
from streamfit.sources.cells import Cells
from streamfit.sources.clusters.job import Job
from streamfit.sources.columns import Columns
from streamfit.sources.tables import is_instance


@dataclass(frozen=True)
class ClusterSource:
    frame: Any
    name: str
    engine: str  # the module beside this one that runs its jobs

    typed = repeatable = True

    @classmethod
    def of(cls, given: Any, name: str) -> "ClusterSource | None":
        """None for what is read locally."""
        if is_instance(given, "pyspark.sql", "DataFrame"):
            return cls(given, name, "on_spark")
        if is_instance(given, "dask.dataframe", "DataFrame"):
            return cls(given, name, "on_dask")
        return None

    def require_order(self) -> None:
        raise SettingError(
            f"the result depends on the order of rows, but {self.name} is on a cluster, where they "
            "have none; name a series' column of periods with position=, and use TimeWindow in "
            "place of Rolling"
        )

    def fold(self, target: Accumulator, method: str, columns: Columns, cells: Cells) -> int:
        """Add every row to `target`, as its `method` would. Returns the rows read."""
        job = Job(target.fresh(), method, columns, cells, self.name)
        engine = import_module(f"{__package__}.{self.engine}")
        return job.merge_into(target, engine.run(self.frame, job))
