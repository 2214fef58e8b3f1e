rule_files:
  - alerts.yaml
evaluation_interval: 15s

tests:
  - name: only a queue that is deep and keeps growing alerts
    interval: 15s
    input_series:
      - { series: 'tagwire_queue_depth{instance="w", slot="0", queue="unexpected"}', values: 0+500x40 }
      - { series: 'tagwire_queue_depth{instance="w", slot="1", queue="unexpected"}', values: 50000x40 }
      - { series: 'tagwire_queue_depth{instance="w", slot="2", queue="unexpected"}', values: 0+20x40 }
      - { series: 'tagwire_queue_depth{instance="w", slot="3", queue="unexpected"}', values: 0 9000 0x38 }
      - { series: 'tagwire_queue_depth{instance="w", slot="3", queue="posted"}', values: 0+500x40 }
      - { series: 'tagwire_slot_info{instance="w", slot="0", job_id="a1", rank="4"}', values: 1x40 }
      - { series: 'tagwire_slot_info{instance="w", slot="1", job_id="a1", rank="5"}', values: 1x40 }
      - { series: 'tagwire_slot_info{instance="w", slot="2", job_id="a1", rank="6"}', values: 1x40 }
      - { series: 'tagwire_slot_info{instance="w", slot="3", job_id="a1", rank="7"}', values: 1x40 }
    alert_rule_test:
      - { alertname: TagwireUnexpectedQueueGrowing, eval_time: 2m, exp_alerts: [] }
      - alertname: TagwireUnexpectedQueueGrowing
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, instance: w, slot: "0", queue: unexpected, job_id: a1, rank: "4" }
            exp_annotations:
              summary: Rank 4 of job a1 is sent more than it receives
              description: It holds 10k unreceived messages. Run `tagwire why a1`.

  - name: a deadlock alerts whether the job was left waiting or ended, and other failures do not
    interval: 1m
    input_series:
      - { series: 'tagwire_jobs_deadlocked{instance="b"}', values: 0 0 1 1 0x26 }
      - { series: 'tagwire_jobs_failed_total{instance="b", cause="deadlock"}', values: 0x9 1x20 }
      - { series: 'tagwire_jobs_failed_total{instance="b", cause="exit"}', values: 0+1x30 }
    alert_rule_test:
      - { alertname: TagwireJobDeadlocked, eval_time: 1m, exp_alerts: [] }
      - alertname: TagwireJobDeadlocked
        eval_time: 3m
        exp_alerts: &deadlocked
          - exp_labels: { severity: warning, instance: b }
            exp_annotations:
              summary: A job has deadlocked
              description: Find it with `tagwire jobs`; `tagwire why JOB` names the cause.
      - { alertname: TagwireJobDeadlocked, eval_time: 7m, exp_alerts: [] }
      - { alertname: TagwireJobDeadlocked, eval_time: 12m, exp_alerts: *deadlocked }
      - { alertname: TagwireJobDeadlocked, eval_time: 25m, exp_alerts: [] }

  - name: a worker that stays silent or is lost alerts, and a hiccup or a drain does not
    interval: 15s
    input_series:
      - { series: 'tagwire_workers{instance="b", state="silent"}', values: 0 0 0 0 1 0 0 0 1x7 0x80 }
      - { series: 'tagwire_workers{instance="b", state="draining"}', values: 1x96 }
      - { series: 'tagwire_workers_lost_total{instance="b"}', values: 0x23 1x72 }
    alert_rule_test:
      - { alertname: TagwireWorkerDown, eval_time: 1m, exp_alerts: [] }
      - alertname: TagwireWorkerDown
        eval_time: 3m
        exp_alerts: &down
          - exp_labels: { severity: critical, instance: b }
            exp_annotations:
              summary: A worker has stopped answering the broker
              description: Its ranks are lost with it. `tagwire workers --all` names it.
      - { alertname: TagwireWorkerDown, eval_time: 5m, exp_alerts: [] }
      - { alertname: TagwireWorkerDown, eval_time: 7m, exp_alerts: *down }
      - { alertname: TagwireWorkerDown, eval_time: 20m, exp_alerts: [] }

  - name: late timers alert after five minutes, and punctual or absent ones never
    interval: 1m
    input_series:
      - { series: 'tagwire_timer_lateness_seconds_bucket{instance="late", le="0.004096"}', values: 0+90x15 }
      - { series: 'tagwire_timer_lateness_seconds_bucket{instance="late", le="1.048576"}', values: 0+100x15 }
      - { series: 'tagwire_timer_lateness_seconds_bucket{instance="late", le="+Inf"}', values: 0+100x15 }
      - { series: 'tagwire_timer_lateness_seconds_bucket{instance="punctual", le="0.004096"}', values: 0+999x15 }
      - { series: 'tagwire_timer_lateness_seconds_bucket{instance="punctual", le="1.048576"}', values: 0+1000x15 }
      - { series: 'tagwire_timer_lateness_seconds_bucket{instance="punctual", le="+Inf"}', values: 0+1000x15 }
      - { series: 'tagwire_timer_lateness_seconds_bucket{instance="idle", le="1.048576"}', values: 0x15 }
      - { series: 'tagwire_timer_lateness_seconds_bucket{instance="idle", le="+Inf"}', values: 0x15 }
    alert_rule_test:
      - { alertname: TagwireTimersLate, eval_time: 4m, exp_alerts: [] }
      - alertname: TagwireTimersLate
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, instance: late }
            exp_annotations:
              summary: Timers fire late on late
              description: Its cores are overloaded, or its ranks hold the GIL for long, so timeouts and retransmissions lag.

  - name: a broker that is down for a minute alerts, and a restart does not
    interval: 15s
    input_series:
      - { series: 'up{job="tagwire-broker", instance="b"}', values: 1 0 0 1 1 0x10 }
      - { series: 'up{job="tagwire", instance="c"}', values: 1 0 0 1 1 0x10 }
      - { series: 'up{job="tagwire", instance="w", worker="w"}', values: 0x15 }
    alert_rule_test:
      - { alertname: TagwireBrokerDown, eval_time: 30s, exp_alerts: [] }
      - alertname: TagwireBrokerDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, job: tagwire-broker, instance: b }
            exp_annotations:
              summary: The broker does not answer
              description: Running jobs go on, but none starts and no failure is noticed.
          - exp_labels: { severity: critical, job: tagwire, instance: c }
            exp_annotations:
              summary: The broker does not answer
              description: Running jobs go on, but none starts and no failure is noticed.

  - name: unfetched results alert once they have filled the store for a while
    interval: 1m
    input_series:
      - { series: 'tagwire_broker_store_crowded{instance="b"}', values: 0 1x20 }
    alert_rule_test:
      - { alertname: TagwireResultsFillStore, eval_time: 5m, exp_alerts: [] }
      - alertname: TagwireResultsFillStore
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, instance: b }
            exp_annotations:
              summary: Results that were never fetched fill the job store
              description: Fetch or delete the jobs that `tagwire jobs --unfetched` lists.
