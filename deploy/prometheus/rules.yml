# What a farm cannot page about itself. Scrape every farm of one Consul store
# under the job name dsfarm.
groups:
  - name: dsfarm
    rules:
      - alert: DsfarmNoFarmReady
        expr: absent(dsfarm_ready{job="dsfarm"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No dsfarm farm is serving
          description: Pods keep running, but nothing is placed, updated or paged. Run dsfarm doctor.

      - alert: DsfarmNoLeader
        expr: absent(dsfarm_leader{job="dsfarm"} == 1) and on () count(dsfarm_ready{job="dsfarm"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No dsfarm farm delivers alerts
          description: Farms are ready, but none holds dsfarm/leader. Run consul kv get -detailed dsfarm/leader to see who does.

      - alert: DsfarmFarmDown
        expr: up{job="dsfarm"} == 0 or dsfarm_ready{job="dsfarm"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The farm at {{ $labels.instance }} is down or not ready
          description: Any other farms have taken its sets. Its /readyz gives the cause, if it runs.

      # "for" lets a retry succeed. The window is longer, because an alert that a
      # sender refuses outright is tried only every three minutes.
      - alert: DsfarmSenderFailing
        expr: >-
          increase(dsfarm_alert_failures_total{job="dsfarm"}[15m]) > 0
          unless increase(dsfarm_alerts_sent_total{job="dsfarm"}[15m]) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: dsfarm cannot send alerts to {{ $labels.sender }}
          description: Every attempt of the last 15 minutes has failed. Run dsfarm get alerts, and read the log of the farm at {{ $labels.instance }}.
