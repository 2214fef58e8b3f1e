# A Prometheus image for a site that cannot pull one. Its context is a folder that holds `prometheus` and `promtool`.

ARG BASE_IMAGE=debian:bookworm-slim
FROM ${BASE_IMAGE}
COPY prometheus promtool /usr/local/bin/
RUN chmod 755 /usr/local/bin/prometheus /usr/local/bin/promtool && install -d -o 65534 -g 65534 /prometheus
USER 65534:65534
ENTRYPOINT ["prometheus"]
