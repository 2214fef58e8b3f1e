# docker compose -f docker/compose.yaml up --detach --wait
# docker compose -f docker/compose.yaml exec broker tagwire link

name: tagwire

x-service: &service
  image: ${TAGWIRE_IMAGE:-tagwire:local}
  pull_policy: never # It is built here, by the broker's `build`.
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    TAGWIRE_BROKER: broker:7700
    TAGWIRE_TOKEN_FILE: /run/tagwire/token
    TAGWIRE_DASHBOARD_URL: http://127.0.0.1:${TAGWIRE_DASHBOARD_PORT:-7780}
  volumes:
    - token:/run/tagwire:ro
  depends_on:
    broker:
      condition: service_healthy
  logging: &logging
    driver: json-file
    options: { max-size: 10m, max-file: "3" }

x-health: &health
  interval: 5s
  timeout: 10s
  retries: 3
  start_period: 60s

x-probe: &probe import sys, urllib.request as http; http.build_opener(http.ProxyHandler({})).open(sys.argv[1])

services:
  broker:
    <<: *service
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        BASE_IMAGE: &base ${TAGWIRE_BASE_IMAGE:-python:3.11-slim-bookworm}
    command: [tagwire, broker, --host, 0.0.0.0]
    ports:
      - 127.0.0.1:${TAGWIRE_BROKER_PORT:-7700}:7700
    volumes:
      - store:/var/lib/tagwire
      - token:/run/tagwire # The broker makes the token at its first start.
    depends_on: {}
    healthcheck:
      <<: *health
      test: [CMD, python, -IS, -c, *probe, "http://127.0.0.1:7701/healthz"]

  worker:
    <<: *service
    image: ${TAGWIRE_WORKER_IMAGE:-${TAGWIRE_IMAGE:-tagwire:local}}
    command: [tagwire, worker, --slots, "${TAGWIRE_SLOTS:-2}", --metrics-host, 0.0.0.0, --metrics-port, "7702"]
    volumes:
      - work:/var/lib/tagwire # The replicas share it, so that any of them can deliver what another has left.
      - token:/run/tagwire:ro
    deploy:
      replicas: 2
    stop_grace_period: 30s # Running jobs get this long to finish.
    healthcheck:
      <<: *health
      test: [CMD, python, -IS, -c, *probe, "http://127.0.0.1:7702/healthz"]

  dashboard:
    <<: *service
    command: [tagwire, dashboard, --host, 0.0.0.0, --allow-host, dashboard]
    ports:
      - 127.0.0.1:${TAGWIRE_DASHBOARD_PORT:-7780}:7780
    healthcheck:
      <<: *health
      test: [CMD, python, -IS, -c, *probe, "http://127.0.0.1:7780/healthz"]

  prometheus:
    build:
      context: .
      dockerfile: prometheus-rules.Dockerfile
      args:
        BASE_IMAGE: *base
        PROMETHEUS_IMAGE: ${TAGWIRE_PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    entrypoint: [prometheus]
    command: [--config.file=/etc/prometheus/prometheus.yaml, --storage.tsdb.path=/prometheus]
    ports:
      - 127.0.0.1:${TAGWIRE_PROMETHEUS_PORT:-9090}:9090
    volumes:
      - metrics:/prometheus
    depends_on:
      dashboard:
        condition: service_started
    logging: *logging
    healthcheck:
      <<: *health
      test: [CMD, promtool, query, instant, "http://127.0.0.1:9090", "1"]

volumes:
  store:
  work:
  token:
  metrics:
