# promtool test rules deploy/alerts.test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: down only when no replica is left
    interval: 1m
    input_series:
      - {series: 'up{job="tidegauge", instance="a"}', values: 0x20}
      - {series: 'up{job="tidegauge", instance="b"}', values: 1x9 0x10}
    alert_rule_test:
      - {alertname: TidegaugeDown, eval_time: 12m, exp_alerts: []}
      - alertname: TidegaugeDown
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No tidegauge replica can be scraped.
              description: HPAs that read its metrics may be stuck. Run `tidegauge doctor`.

  - name: a failing metric alerts until nobody asks for it
    interval: 1m
    input_series:
      - {series: 'tidegauge_metric_state{instance="a", metric="depth", state="failing"}', values: 1x30}
      - {series: 'tidegauge_metric_requests_total{instance="a", metric="depth"}', values: 0+4x10 40x20}
      # One request by hand.
      - {series: 'tidegauge_metric_state{instance="a", metric="tried", state="failing"}', values: _x3 1x20}
      - {series: 'tidegauge_metric_requests_total{instance="a", metric="tried"}', values: 0x2 1x20}
      # Traffic has moved to a replica that answers.
      - {series: 'tidegauge_metric_state{instance="a", metric="moved", state="failing"}', values: 1x30}
      - {series: 'tidegauge_metric_requests_total{instance="a", metric="moved"}', values: 9x30}
      - {series: 'tidegauge_metric_state{instance="b", metric="moved", state="fresh"}', values: 1x30}
      - {series: 'tidegauge_metric_requests_total{instance="b", metric="moved"}', values: 0+4x30}
    alert_rule_test:
      - {alertname: TidegaugeMetricFailing, eval_time: 3m, exp_alerts: []}
      - alertname: TidegaugeMetricFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, metric: depth}
            exp_annotations:
              summary: depth has no answer.
              description: Its HPAs cannot scale on it. `kubectl describe hpa` and the status page show the cause.
      - {alertname: TidegaugeMetricFailing, eval_time: 13m, exp_alerts: []}

  - name: a fallback and a failing source alert until nobody asks, though a formula still samples the source
    interval: 1m
    input_series:
      - {series: 'tidegauge_metric_state{instance="a", metric="depth", state="fallback"}', values: 1x40}
      - {series: 'tidegauge_metric_requests_total{instance="a", metric="depth"}', values: 0+4x20 80x20}
      - {series: 'tidegauge_backend_calls_total{instance="a", metric="depth", source="prom"}', values: 0+4x40}
      - series: 'tidegauge_backend_errors_total{instance="a", metric="depth", source="prom", kind="timeout"}'
        values: 0+2x40
      # Calls for a metric that nobody asks for must not thin out the errors.
      - {series: 'tidegauge_metric_requests_total{instance="a", metric="unused"}', values: 0x40}
      - {series: 'tidegauge_backend_calls_total{instance="a", metric="unused", source="prom"}', values: 0+60x40}
      - {series: 'tidegauge_metric_requests_total{instance="a", metric="jobs"}', values: 0+10x40}
      - {series: 'tidegauge_backend_calls_total{instance="a", metric="jobs", source="redis"}', values: 0+10x40}
      - series: 'tidegauge_backend_errors_total{instance="a", metric="jobs", source="redis", kind="timeout"}'
        values: 0+1x40
    alert_rule_test:
      - {alertname: TidegaugeMetricOnFallback, eval_time: 9m, exp_alerts: []}
      - alertname: TidegaugeMetricOnFallback
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, metric: depth}
            exp_annotations:
              summary: depth is served from its fallback.
              description: Its own source fails or has no data. The status page shows the cause.
      - alertname: TidegaugeSourceErrors
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, source: prom}
            exp_annotations:
              summary: 50% of the calls to source prom fail.
              description: The status page shows each metric's last error.
      - {alertname: TidegaugeMetricOnFallback, eval_time: 30m, exp_alerts: []}
      - {alertname: TidegaugeSourceErrors, eval_time: 30m, exp_alerts: []}

  - name: of two HPAs on one metric the failing one alerts, once for both replicas, until it recovers
    interval: 1m
    input_series:
      - series: 'tidegauge_hpa_metric_state{instance="a", namespace="shop", hpa="mail", metric="depth", state="fresh"}'
        values: 1x20
      - series: 'tidegauge_hpa_metric_state{instance="a", namespace="shop", hpa="sms", metric="depth", state="failing"}'
        values: 1x10 stale
      - series: 'tidegauge_hpa_metric_state{instance="b", namespace="shop", hpa="sms", metric="depth", state="failing"}'
        values: 1x10 stale
      - series: 'tidegauge_hpa_metric_state{instance="a", namespace="shop", hpa="sms", metric="depth", state="fresh"}'
        values: _x11 1x9
      # Its traffic moved to the other replica, which answers.
      - series: 'tidegauge_hpa_metric_state{instance="a", namespace="shop", hpa="moved", metric="depth", state="failing"}'
        values: _x3 1x1 stale
    alert_rule_test:
      - {alertname: TidegaugeHpaMetricFailing, eval_time: 2m, exp_alerts: []}
      - alertname: TidegaugeHpaMetricFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, hpa: sms, metric: depth}
            exp_annotations:
              summary: The HPA shop/sms gets no answer for depth.
              description: It cannot scale on it. `kubectl describe hpa -n shop sms` shows the cause.
      - {alertname: TidegaugeHpaMetricFailing, eval_time: 12m, exp_alerts: []}

  - name: an HPA that goes from one doubtful state to another alerts, and one on a floor or another adapter does not
    interval: 1m
    input_series:
      - series: 'tidegauge_hpa_metric_state{instance="a", namespace="shop", hpa="sms", metric="depth", state="held"}'
        values: 1x4 stale
      - series: 'tidegauge_hpa_metric_state{instance="a", namespace="shop", hpa="sms", metric="depth", state="warning"}'
        values: _x5 1x20
      - series: 'tidegauge_hpa_metric_state{instance="a", namespace="shop", hpa="mail", metric="depth", state="floor"}'
        values: 1x25
      - series: 'tidegauge_hpa_metric_state{instance="a", namespace="shop", hpa="old", metric="depth", state="forwarded"}'
        values: 1x25
    alert_rule_test:
      - {alertname: TidegaugeHpaMetricDegraded, eval_time: 14m, exp_alerts: []}
      - alertname: TidegaugeHpaMetricDegraded
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, hpa: sms, metric: depth}
            exp_annotations:
              summary: The HPA shop/sms gets no plain measurement of depth.
              description: Its number may be wrong. `kubectl describe hpa -n shop sms` shows the cause.

  - name: a refused reload alerts until one succeeds
    interval: 1m
    input_series:
      - {series: 'tidegauge_last_reload_failed{instance="a", what="config"}', values: 1x9 0x5}
      - {series: 'tidegauge_last_reload_failed{instance="a", what="certificate"}', values: 0x15}
    alert_rule_test:
      - alertname: TidegaugeReloadFailed
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, what: config}
            exp_annotations:
              summary: tidegauge refused its new config.
              description: The old one is in force, but a new pod may not start. The log says why.
      - {alertname: TidegaugeReloadFailed, eval_time: 11m, exp_alerts: []}

  - name: the certificate that expires first counts
    interval: 1m
    input_series:
      # Seven days and half an hour.
      - {series: 'tidegauge_certificate_expiry_timestamp_seconds{instance="a"}', values: 606600x60}
      - {series: 'tidegauge_certificate_expiry_timestamp_seconds{instance="b"}', values: 31536000x60}
    alert_rule_test:
      - {alertname: TidegaugeCertificateExpiring, eval_time: 30m, exp_alerts: []}
      - alertname: TidegaugeCertificateExpiring
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: tidegauge's certificate has less than 7 days left.
              description: Once it expires, kube-apiserver stops passing requests on.
