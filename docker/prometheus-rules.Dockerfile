# Prometheus with our configuration and alert rules. Its context is this folder.
#
# They are copied in and not mounted, because a mounted file keeps its mode: in a clone that was made under umask 077,
# Prometheus's user could not read it.

ARG BASE_IMAGE=python:3.11-slim-bookworm
ARG PROMETHEUS_IMAGE=prom/prometheus:v3.5.0

# Prometheus's own image may have no shell, and only BuildKit has `COPY --chmod`.
FROM ${BASE_IMAGE} AS readable
USER root
COPY prometheus.yaml alerts.yaml /files/
RUN chmod 644 /files/*

FROM ${PROMETHEUS_IMAGE}
COPY --from=readable /files/ /etc/prometheus/
