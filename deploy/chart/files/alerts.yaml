# Prometheus alert rules. They expect job="tidegauge" and a scrape at least once a minute, with honor_labels.
#
# Rules about a metric hold only while the same replica is being asked for it, so deleting an HPA ends its alerts.
groups:
  - name: tidegauge
    rules:
      - alert: TidegaugeDown
        expr: absent(up{job="tidegauge"} == 1)
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: No tidegauge replica can be scraped.
          description: HPAs that read its metrics may be stuck. Run `tidegauge doctor`.

      - alert: TidegaugeMetricFailing
        expr: |
          max without (instance, pod, state) (
            tidegauge_metric_state{state="failing"}
            and ignoring (state) rate(tidegauge_metric_requests_total[2m]) > 0
          )
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.metric }} has no answer."
          description: Its HPAs cannot scale on it. `kubectl describe hpa` and the status page show the cause.

      - alert: TidegaugeMetricOnFallback
        expr: |
          max without (instance, pod, state) (
            tidegauge_metric_state{state="fallback"}
            and ignoring (state) rate(tidegauge_metric_requests_total[2m]) > 0
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.metric }} is served from its fallback."
          description: Its own source fails or has no data. The status page shows the cause.

      # A replica drops an HPA's series two minutes after its last answer.
      - alert: TidegaugeHpaMetricFailing
        expr: max without (instance, pod, state) (tidegauge_hpa_metric_state{state="failing"})
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: The HPA {{ $labels.namespace }}/{{ $labels.hpa }} gets no answer for {{ $labels.metric }}.
          description: It cannot scale on it. `kubectl describe hpa -n {{ $labels.namespace }} {{ $labels.hpa }}` shows the cause.

      # With no state in the result, the time counts on while a metric moves between these.
      - alert: TidegaugeHpaMetricDegraded
        expr: max without (instance, pod, state) (tidegauge_hpa_metric_state{state=~"held|fallback|partial|warning"})
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The HPA {{ $labels.namespace }}/{{ $labels.hpa }} gets no plain measurement of {{ $labels.metric }}.
          description: Its number may be wrong. `kubectl describe hpa -n {{ $labels.namespace }} {{ $labels.hpa }}` shows the cause.

      # Catches a source that fails now and then, or behind a floor: the state shows neither for long.
      - alert: TidegaugeSourceErrors
        expr: |
          sum without (instance, pod, metric, kind) (
            rate(tidegauge_backend_errors_total[5m])
            and ignoring (source, kind) rate(tidegauge_metric_requests_total[5m]) > 0
          )
          / sum without (instance, pod, metric) (
            rate(tidegauge_backend_calls_total[5m])
            and ignoring (source) rate(tidegauge_metric_requests_total[5m]) > 0
          )
          > 0.25
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to source {{ $labels.source }} fail."
          description: The status page shows each metric's last error.

      - alert: TidegaugeReloadFailed
        expr: max without (instance, pod) (tidegauge_last_reload_failed) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: tidegauge refused its new {{ $labels.what }}.
          description: The old one is in force, but a new pod may not start. The log says why.

      - alert: TidegaugeCertificateExpiring
        expr: min without (instance, pod) (tidegauge_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: tidegauge's certificate has less than 7 days left.
          description: Once it expires, kube-apiserver stops passing requests on.
