# Alerts for a Rollyard cluster. docs/monitoring.md says what to do about each.
groups:
  - name: rollyard-rewards
    rules:
      - alert: RollyardNoVerifier
        expr: rollyard_verifiers == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No verifier is connected to {{ $labels.instance }}, so nothing is scored."

      - alert: RollyardErrorRate
        expr: |
          sum without (status) (increase(rollyard_results_total{status="error"}[5m]))
            / sum without (status) (increase(rollyard_results_total[5m])) > 0.05
          and sum without (status) (increase(rollyard_results_total{status="error"}[5m])) >= 10
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Over 5% of the rows at {{ $labels.instance }} are errors, and have no reward."

      # Some scorers give a wrong answer -1, so "zero" is zero or less. The two sides count the same
      # rows, and the margin is only for rounding in increase().
      - alert: RollyardAllRewardsZero
        expr: |
          increase(rollyard_unrewarded_rows_total[5m]) >= 200
          and sum without (status) (increase(rollyard_results_total{status!="error"}[5m]))
            - increase(rollyard_unrewarded_rows_total[5m]) < 0.5
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No row at {{ $labels.instance }} has had a reward above 0 for 5 minutes."

      - alert: RollyardBacklogStays
        expr: sum without (lane) (rollyard_waiting_rows) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Rows have been waiting for a verifier at {{ $labels.instance }} for 15 minutes."

      - alert: RollyardRowsAbandoned
        expr: increase(rollyard_abandoned_rows_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A row at {{ $labels.instance }} kept killing verifiers, and became an error."

  - name: rollyard-services
    rules:
      - alert: RollyardServiceDown
        expr: up{job="rollyard"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer, or refuses Prometheus's token."

      - alert: RollyardNotScraped
        expr: absent(up{job="rollyard"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No target has the job rollyard, so a service that is down would go unnoticed.

      - alert: RollyardServiceStarved
        expr: avg_over_time(rollyard_service_starved[5m]) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.id }} mostly waits for its CPU limit."

      - alert: RollyardClusterDegraded
        expr: rollyard_cluster_degraded == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The cluster is degraded. The status page at {{ $labels.instance }} says why."

      - alert: RollyardRequestsRefused
        expr: |
          sum without (status) (increase(rollyard_http_replies_total{status=~"429|500|504"}[5m])) >= 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing requests: it is full, or out of time."

      - alert: RollyardDiskLow
        expr: rollyard_disk_low == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The data directory of {{ $labels.instance }} is running out of space or inodes."

      # One large write tilts the line for as long as it is in the hour, so `for` outlasts that.
      - alert: RollyardDiskFilling
        expr: predict_linear(rollyard_disk_free_bytes[1h], 12 * 3600) < 0
        for: 65m
        labels: {severity: warning}
        annotations:
          summary: "At its present rate, the disk of {{ $labels.instance }} is full within 12 hours."

      - alert: RollyardReservationExpiring
        expr: rollyard_reservation_seconds_left < 300 and delta(rollyard_reservation_seconds_left[5m]) < -270
        labels: {severity: warning}
        annotations:
          summary: "The reservation {{ $labels.name }} is not being renewed, and ends within 5 minutes."

      - alert: RollyardCertificateExpiring
        expr: rollyard_tls_certificate_seconds_left < 7 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate that {{ $labels.instance }} started with, or its CA's, ends within a week."

  - name: rollyard-jobs
    rules:
      - alert: RollyardEngineDown
        expr: rollyard_engine_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The engine {{ $labels.engine }} is given no work."

      - alert: RollyardJobFailed
        expr: |
          rollyard_failed_rollouts > min_over_time(rollyard_failed_rollouts[30m])
          or sum without (state) (rollyard_selfplay_jobs{state="failed"})
            > sum without (state) (min_over_time(rollyard_selfplay_jobs{state="failed"}[30m]))
        labels: {severity: critical}
        annotations:
          summary: "A job has failed on {{ $labels.instance }}."
