# An example for a machine that runs kevald, Prometheus and Alertmanager. For a daemon with TLS, add
# `scheme: https` and a `tls_config` to its scrape job.
global:
  scrape_interval: 1m
  evaluation_interval: 1m
rule_files: [alerts.yml]
scrape_configs:
  - job_name: kevald
    static_configs: [{targets: ["127.0.0.1:7411"]}]
alerting:
  alertmanagers:
    - static_configs: [{targets: ["127.0.0.1:9093"]}]
