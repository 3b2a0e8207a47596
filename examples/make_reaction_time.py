"""Write reaction_time.csv: synthetic reaction times, with two decision trees' in-sample fits."""

from pathlib import Path

import numpy as np
import polars as pl
from sklearn.tree import DecisionTreeRegressor

rng = np.random.default_rng(42)
practice = rng.uniform(0, 120, 320)
reaction_time = 700 - 60 * np.log1p(practice) + rng.normal(0, 30, 320)

table = {
    "practice_hours": practice,
    "level": np.where(practice < 40, "novice", np.where(practice < 80, "regular", "expert")),
    "reaction_time_ms": reaction_time,
}
for depth in (3, 6):
    tree = DecisionTreeRegressor(max_depth=depth, random_state=42)
    table[f"tree{depth}"] = tree.fit(practice[:, None], reaction_time).predict(practice[:, None])
pl.DataFrame(table).write_csv(Path(__file__).with_name("reaction_time.csv"))
