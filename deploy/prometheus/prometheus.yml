# An example for a Prometheus on the compose stack's network. See docs/monitoring.md.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # The rules expect this name.
  - job_name: rollyard
    authorization:
      credentials_file: rollyard-token # Beside this file; it holds ROLLYARD_TOKEN's value.
    static_configs:
      - targets: [rollout-manager:8080, scheduler:8080, placement:8080] # As the image sets it.
    dns_sd_configs:
      - names: [reward-verifier] # One address for each replica.
        type: A
        port: 8080
