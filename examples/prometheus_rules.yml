# Alert rules for `streamfit serve`, scraped as the job "streamfit". List this file under rule_files.
groups:
  - name: streamfit
    rules:
      - alert: ModelAlertFiring
        expr: streamfit_alerts{state="firing"} > 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.alert }} is firing for {{ $value }} group(s)"
      # A threshold can also live here instead of in the monitor.
      - alert: ModelRecallLow
        expr: streamfit_metric{metric="recall"} < 0.7 and streamfit_metric_rows >= 1000
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: 'Recall is {{ $value | printf "%.3f" }}'
      - alert: ModelAlertHasNoData
        expr: >-
          sum without (state) (streamfit_alerts{state!="no_data"}) == 0
        for: 6h
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.alert }} has too few recent labels to be judged"
      - alert: ModelPredictionsStopped
        expr: time() - streamfit_newest_prediction_timestamp_seconds > 3600
        labels: {severity: page}
        annotations:
          summary: No prediction has been logged for an hour
      - alert: ModelMonitorDown
        expr: up{job="streamfit"} == 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: The monitor cannot be scraped
