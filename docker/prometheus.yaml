global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yaml

# The dashboard lists what the broker knows, so a new worker needs no change here.
scrape_configs:
  - job_name: tagwire-workers
    http_sd_configs:
      - url: http://dashboard:7780/prometheus/targets
        refresh_interval: 5s

  # By name, so that Prometheus can tell that it is down even if it was never up.
  - job_name: tagwire-broker
    static_configs:
      - targets: [broker:7701]
