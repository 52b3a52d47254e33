# An example that posts kevald's alerts to a webhook. Put your chat's or mail's receiver in its place.
route:
  receiver: webhook
  # One message for each broken build, however many targets it breaks.
  group_by: [alertname, backend, first_bad]
  group_wait: 5m
  group_interval: 30m
  repeat_interval: 24h
  routes:
    - matchers: [severity = info]
      receiver: nobody
receivers:
  - name: webhook
    webhook_configs:
      - url: http://127.0.0.1:5001/
  - name: nobody
# A regression says more than that the count has risen.
inhibit_rules:
  - source_matchers: [alertname = KevalNewRegression]
    target_matchers: [alertname = KevalMoreCasesFailing]
    equal: [backend, target]
