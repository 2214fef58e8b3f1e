# Tested by `promtool test rules docker/alerts.test.yaml`.
groups:
  - name: tagwire
    rules:
      - alert: TagwireUnexpectedQueueGrowing
        expr: |
          (
            tagwire_queue_depth{queue="unexpected"} > 1000
            and deriv(tagwire_queue_depth{queue="unexpected"}[2m]) > 1
          ) * on (instance, slot) group_left (job_id, rank) tagwire_slot_info
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Rank {{ $labels.rank }} of job {{ $labels.job_id }} is sent more than it receives
          description: It holds {{ $value | humanize }} unreceived messages. Run `tagwire why {{ $labels.job_id }}`.

      # Most deadlocked jobs are ended within seconds, and only the counter remembers them.
      - alert: TagwireJobDeadlocked
        expr: |
          max by (instance) (tagwire_jobs_deadlocked) > 0
          or max by (instance) (increase(tagwire_jobs_failed_total{cause="deadlock"}[10m])) > 0
        labels:
          severity: warning
        annotations:
          summary: A job has deadlocked
          description: Find it with `tagwire jobs`; `tagwire why JOB` names the cause.

      # The broker is asked, since a lost worker leaves service discovery. A worker that drained is not down.
      - alert: TagwireWorkerDown
        expr: |
          max by (instance) (min_over_time(tagwire_workers{state="silent"}[30s])) > 0
          or max by (instance) (increase(tagwire_workers_lost_total[10m])) > 0
        labels:
          severity: critical
        annotations:
          summary: A worker has stopped answering the broker
          description: Its ranks are lost with it. `tagwire workers --all` names it.

      - alert: TagwireTimersLate
        expr: |
          histogram_quantile(0.99, sum by (instance, worker, le) (rate(tagwire_timer_lateness_seconds_bucket[5m]))) > 0.25
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Timers fire late on {{ $labels.instance }}
          description: Its cores are overloaded, or its ranks hold the GIL for long, so timeouts and retransmissions lag.

      - alert: TagwireResultsFillStore
        expr: tagwire_broker_store_crowded > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Results that were never fetched fill the job store
          description: Fetch or delete the jobs that `tagwire jobs --unfetched` lists.

      - alert: TagwireBrokerDown
        expr: up{job=~"tagwire|tagwire-broker", worker=""} == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: The broker does not answer
          description: Running jobs go on, but none starts and no failure is noticed.
