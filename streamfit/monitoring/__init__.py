"""Models in production: late labels, alerts, Prometheus and river."""

from streamfit.monitoring.alerts import Alert, ChangeAlert
from streamfit.monitoring.bridge import to_river
from streamfit.monitoring.database import StorageError
from streamfit.monitoring.monitor import Monitor
from streamfit.monitoring.prometheus import PrometheusCollector

__all__ = ["Alert", "ChangeAlert", "Monitor", "PrometheusCollector", "StorageError", "to_river"]
