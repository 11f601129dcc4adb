# For `promtool test rules`. An instance fires only where `exp_alerts` lists it.
rule_files:
  - ../../../deploy/prometheus/alerts.yml
evaluation_interval: 30s

tests:
  - name: no verifier, but not for a restart
    interval: 1m
    input_series:
      - {series: 'rollyard_verifiers{instance="bad"}', values: 2 2 0 0 0 1}
      - {series: 'rollyard_verifiers{instance="restarted"}', values: 2 2 2 2 0 2}
    alert_rule_test:
      - {alertname: RollyardNoVerifier, eval_time: 2m}
      - alertname: RollyardNoVerifier
        eval_time: 4m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations:
              summary: No verifier is connected to bad, so nothing is scored.
      - {alertname: RollyardNoVerifier, eval_time: 5m}

  - name: errors, but not a small share or a handful
    interval: 1m
    input_series:
      - {series: 'rollyard_results_total{instance="bad", status="correct"}', values: 0+900x10}
      - {series: 'rollyard_results_total{instance="bad", status="error"}', values: 0+100x10}
      - {series: 'rollyard_results_total{instance="rare", status="correct"}', values: 0+960x10}
      - {series: 'rollyard_results_total{instance="rare", status="error"}', values: 0+40x10}
      - {series: 'rollyard_results_total{instance="idle", status="correct"}', values: 0+1x10}
      - {series: 'rollyard_results_total{instance="idle", status="error"}', values: 0+1x10}
    alert_rule_test:
      - {alertname: RollyardErrorRate, eval_time: 2m}
      - alertname: RollyardErrorRate
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations:
              summary: Over 5% of the rows at bad are errors, and have no reward.

  - name: no reward at all, but not a hard task, a few rows or only errors
    interval: 1m
    input_series:
      - {series: 'rollyard_results_total{instance="bad", status="incorrect"}', values: 0+301x10}
      - {series: 'rollyard_results_total{instance="bad", status="no_answer"}', values: 0+106x10}
      - {series: 'rollyard_results_total{instance="bad", status="error"}', values: 0+7x10}
      - {series: 'rollyard_unrewarded_rows_total{instance="bad"}', values: 0+407x10}
      - {series: 'rollyard_results_total{instance="hard", status="incorrect"}', values: 0+9000x10}
      - {series: 'rollyard_results_total{instance="hard", status="correct"}', values: 0+1x10}
      - {series: 'rollyard_unrewarded_rows_total{instance="hard"}', values: 0+9000x10}
      - {series: 'rollyard_results_total{instance="shaped", status="incorrect"}', values: 0+500x10}
      - {series: 'rollyard_unrewarded_rows_total{instance="shaped"}', values: 0+400x10}
      - {series: 'rollyard_results_total{instance="few", status="incorrect"}', values: 0+10x10}
      - {series: 'rollyard_unrewarded_rows_total{instance="few"}', values: 0+10x10}
      - {series: 'rollyard_results_total{instance="errors", status="incorrect"}', values: 0+0x10}
      - {series: 'rollyard_results_total{instance="errors", status="error"}', values: 0+500x10}
      - {series: 'rollyard_unrewarded_rows_total{instance="errors"}', values: 0+0x10}
    alert_rule_test:
      - {alertname: RollyardAllRewardsZero, eval_time: 2m}
      - alertname: RollyardAllRewardsZero
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations:
              summary: No row at bad has had a reward above 0 for 5 minutes.

  - name: a backlog that never clears
    interval: 1m
    input_series:
      - {series: 'rollyard_waiting_rows{instance="bad", lane="code"}', values: 50+10x20}
      - {series: 'rollyard_waiting_rows{instance="bad", lane="quick"}', values: 0+0x20}
      - {series: 'rollyard_waiting_rows{instance="bursts", lane="code"}', values: 900+0x9 0 900+0x9}
    alert_rule_test:
      - {alertname: RollyardBacklogStays, eval_time: 14m}
      - alertname: RollyardBacklogStays
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: Rows have been waiting for a verifier at bad for 15 minutes.

  - name: a row that is abandoned now, and not long ago
    interval: 1m
    input_series:
      - {series: 'rollyard_abandoned_rows_total{instance="bad"}', values: 0 0 0 1+0x20}
      - {series: 'rollyard_abandoned_rows_total{instance="earlier"}', values: 4+0x23}
    alert_rule_test:
      - {alertname: RollyardRowsAbandoned, eval_time: 2m}
      - alertname: RollyardRowsAbandoned
        eval_time: 4m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: A row at bad kept killing verifiers, and became an error.
      - {alertname: RollyardRowsAbandoned, eval_time: 20m}

  - name: a service of ours that stays away
    interval: 1m
    input_series:
      - {series: 'up{instance="bad", job="rollyard"}', values: 1 0 0 0 0}
      - {series: 'up{instance="restarted", job="rollyard"}', values: 1 1 1 0 0}
      - {series: 'up{instance="other", job="node"}', values: 0 0 0 0 0}
    alert_rule_test:
      - {alertname: RollyardServiceDown, eval_time: 2m}
      - alertname: RollyardServiceDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical, job: rollyard}
            exp_annotations:
              summary: bad does not answer, or refuses Prometheus's token.
      - {alertname: RollyardNotScraped, eval_time: 6m}

  - name: our services under another job's name
    interval: 1m
    input_series:
      - {series: 'up{instance="manager", job="pods"}', values: 1x10}
    alert_rule_test:
      - alertname: RollyardNotScraped
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: rollyard}
            exp_annotations:
              summary: No target has the job rollyard, so a service that is down would go unnoticed.

  - name: starved most of the time, and not in bursts
    interval: 1m
    input_series:
      - {series: 'rollyard_service_starved{instance="bad", id="v1"}', values: 1 1 1 0 1 1 1 1 0 1 1}
      - {series: 'rollyard_service_starved{instance="bursts", id="v2"}', values: 0 0 1 0 0 0 1 0 0 0 1}
    alert_rule_test:
      - {alertname: RollyardServiceStarved, eval_time: 4m}
      - alertname: RollyardServiceStarved
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning, id: v1}
            exp_annotations:
              summary: v1 mostly waits for its CPU limit.

  - name: degraded for long
    interval: 1m
    input_series:
      - {series: 'rollyard_cluster_degraded{instance="bad"}', values: 1+0x20}
      - {series: 'rollyard_cluster_degraded{instance="healed"}', values: 1+0x9 0 1+0x9}
    alert_rule_test:
      - {alertname: RollyardClusterDegraded, eval_time: 14m}
      - alertname: RollyardClusterDegraded
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: The cluster is degraded. The status page at bad says why.

  - name: refusals, but not callers' mistakes or probes of /ready
    interval: 1m
    input_series:
      - {series: 'rollyard_http_replies_total{instance="bad", status="429"}', values: 0+2x12}
      - {series: 'rollyard_http_replies_total{instance="bad", status="504"}', values: 0+2x12}
      - {series: 'rollyard_http_replies_total{instance="mistakes", status="400"}', values: 0+50x12}
      - {series: 'rollyard_http_replies_total{instance="probed", status="503"}', values: 0+50x12}
      - {series: 'rollyard_http_replies_total{instance="once", status="429"}', values: 0 50+0x11}
    alert_rule_test:
      - {alertname: RollyardRequestsRefused, eval_time: 5m}
      - alertname: RollyardRequestsRefused
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: "bad keeps refusing requests: it is full, or out of time."

  - name: a lease that runs out, and not a short one that is renewed
    interval: 1m
    input_series:
      - {series: 'rollyard_reservation_seconds_left{instance="bad", name="run1"}', values: 900-60x13}
      - {series: 'rollyard_reservation_seconds_left{instance="short", name="run1"}', values: 120 60 120 60 120 60 120 60 120 60 120 60 120 60}
      - {series: 'rollyard_reservation_seconds_left{instance="long", name="run1"}', values: 9000-60x13}
    alert_rule_test:
      - {alertname: RollyardReservationExpiring, eval_time: 9m}
      - alertname: RollyardReservationExpiring
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning, name: run1}
            exp_annotations:
              summary: The reservation run1 is not being renewed, and ends within 5 minutes.

  - name: a certificate in its last week
    interval: 1m
    input_series:
      - {series: 'rollyard_tls_certificate_seconds_left{instance="bad"}', values: 604980-60x6}
      - {series: 'rollyard_tls_certificate_seconds_left{instance="good"}', values: 7776000-60x6}
    alert_rule_test:
      - {alertname: RollyardCertificateExpiring, eval_time: 2m}
      - alertname: RollyardCertificateExpiring
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: The certificate that bad started with, or its CA's, ends within a week.

  - name: an engine that stays down
    interval: 1m
    input_series:
      - {series: 'rollyard_engine_up{instance="bad", engine="e1"}', values: 1 0+0x7}
      - {series: 'rollyard_engine_up{instance="flaky", engine="e2"}', values: 1 0 0 1 0 0 1 0 0}
    alert_rule_test:
      - {alertname: RollyardEngineDown, eval_time: 5m}
      - alertname: RollyardEngineDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning, engine: e1}
            exp_annotations:
              summary: The engine e1 is given no work.

  - name: a new failure of either kind of job, and not an old one
    interval: 1m
    input_series:
      - {series: 'rollyard_failed_rollouts{instance="bad"}', values: 1 1 2+0x40}
      - {series: 'rollyard_selfplay_jobs{instance="games", state="failed"}', values: 0 0 1+0x40}
      - {series: 'rollyard_failed_rollouts{instance="earlier"}', values: 3+0x42}
      - {series: 'rollyard_selfplay_jobs{instance="earlier", state="failed"}', values: 2+0x42}
      - {series: 'rollyard_selfplay_jobs{instance="earlier", state="done"}', values: 0+1x42}
    alert_rule_test:
      - {alertname: RollyardJobFailed, eval_time: 1m}
      - alertname: RollyardJobFailed
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations:
              summary: A job has failed on bad.
          - exp_labels: {instance: games, severity: critical}
            exp_annotations:
              summary: A job has failed on games.
      - {alertname: RollyardJobFailed, eval_time: 40m}

  - name: a low disk, but not for a moment
    interval: 1m
    input_series:
      - {series: 'rollyard_disk_low{instance="bad"}', values: 0 1 1 1 1 0}
      - {series: 'rollyard_disk_low{instance="pruned"}', values: 0 0 0 1 1 0}
    alert_rule_test:
      - alertname: RollyardDiskLow
        eval_time: 4m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations:
              summary: The data directory of bad is running out of space or inodes.
      - {alertname: RollyardDiskLow, eval_time: 5m}

  - name: a disk that fills, but not slowly, by one large write, or when nearly full and steady
    interval: 1m
    input_series:
      - {series: 'rollyard_disk_free_bytes{instance="bad"}', values: 800e9-1.2e9x130}
      - {series: 'rollyard_disk_free_bytes{instance="slow"}', values: 2000e9-1.2e9x130}
      - {series: 'rollyard_disk_free_bytes{instance="copied"}', values: 500e9x70 200e9x60}
      - {series: 'rollyard_disk_free_bytes{instance="steady"}', values: 30e9x130}
    alert_rule_test:
      - {alertname: RollyardDiskFilling, eval_time: 60m}
      - alertname: RollyardDiskFilling
        eval_time: 120m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: At its present rate, the disk of bad is full within 12 hours.
