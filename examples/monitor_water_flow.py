"""Monitors a river model on a real stream whose labels come six hours late.

The stream is two months of hourly flow through a water pipe, which Tecnojest s.r.l. gave to the
river project. Leaks and maintenance change the flow three times, and the alerts notice.

    python examples/monitor_water_flow.py water.db
    streamfit serve water.db
"""

import datetime
import sys
import tempfile
from pathlib import Path

from river import datasets, linear_model, optim, preprocessing, stream

import streamfit as sf

DELAY = datetime.timedelta(hours=6)


def main(path):
    if Path(path).exists():
        sys.exit(f"{path} exists already; give a new path")
    monitor = sf.Monitor(
        path,
        sf.TimeWindow(sf.MetricSet([sf.MAE(), sf.RMSE()]), "12h", keep="60d"),
        wait="1d",
        alerts=[sf.Alert("mae", above=10, min_rows=6), sf.ChangeAlert("mae", min_rows=6)],
    )
    model = preprocessing.TargetStandardScaler(linear_model.LinearRegression(optim.SGD(0.01)))
    firing, features, last_flow = set(), {}, 100.0
    for id, x, flow in stream.simulate_qa(datasets.WaterFlow(), moment="Time", delay=DELAY):
        if flow is None:  # the model knows only the last flow that has been reported
            features[id] = {"last_flow": last_flow / 100 - 1}
            monitor.log_prediction(id, model.predict_one(features[id]), time=x["Time"])
            continue
        monitor.log_label(id, flow)
        model.learn_one(features.pop(id), last_flow := flow)
        for alert in monitor.alerts():
            if (alert.state == "firing") != (alert.name in firing):
                firing ^= {alert.name}
                when = f"{x['Time'] + DELAY:%Y-%m-%d %H:%M}"
                print(f"{when}  {alert.state:7} {alert.name} (mae {alert.value:.1f})")
    print(monitor.status())
    monitor.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1] if len(sys.argv) > 1 else Path(folder, "water.db"))
