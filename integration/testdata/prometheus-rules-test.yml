rule_files: [../../deploy/prometheus/rules.yml]
tests:
  - name: a healthy farm, whose sender recovers from one failure
    interval: 1m
    input_series:
      - {series: 'up{job="dsfarm",instance="a"}', values: 1x20}
      - {series: 'dsfarm_ready{job="dsfarm",instance="a"}', values: 1x20}
      - {series: 'dsfarm_leader{job="dsfarm",instance="a"}', values: 1x20}
      - {series: 'dsfarm_alert_failures_total{job="dsfarm",instance="a",sender="pagerduty"}', values: 0 1x19}
      - {series: 'dsfarm_alerts_sent_total{job="dsfarm",instance="a",sender="pagerduty"}', values: 0 0 1x18}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 10m, exp_samples: []}
  - name: the only farm dies
    interval: 1m
    input_series:
      - {series: 'up{job="dsfarm",instance="a"}', values: 1 0x20}
      - {series: 'dsfarm_ready{job="dsfarm",instance="a"}', values: 1 stale}
      - {series: 'dsfarm_leader{job="dsfarm",instance="a"}', values: 1 stale}
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="DsfarmNoFarmReady"}', value: 1}
          - {labels: '{alertname="DsfarmFarmDown"}', value: 1}
  - name: a ready farm that does not lead, and whose sender refused one alert
    interval: 1m
    input_series:
      - {series: 'dsfarm_ready{job="dsfarm",instance="a"}', values: 1x20}
      - {series: 'dsfarm_leader{job="dsfarm",instance="a"}', values: 0x20}
      - {series: 'dsfarm_alert_failures_total{job="dsfarm",instance="a",sender="pagerduty"}', values: 0 1x19}
      - {series: 'dsfarm_alerts_sent_total{job="dsfarm",instance="a",sender="pagerduty"}', values: 0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="DsfarmNoLeader"}', value: 1}
          - {labels: '{alertname="DsfarmSenderFailing"}', value: 1}
