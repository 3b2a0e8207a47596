"""Models in production: late labels, alerts, Prometheus and river."""
