"""Models in production: late labels, alerts, Prometheus and river."""

__all__: list[str] = []
