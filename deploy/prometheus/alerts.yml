# For a scrape job named "kevald".
groups:
  - name: kevald
    rules:
      - alert: KevaldDown
        expr: up{job="kevald"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "kevald on {{ $labels.instance }} is not answering"
      - alert: KevaldCannotWrite
        expr: min_over_time(keval_database_writable[5m]) == 0
        labels: {severity: critical}
        annotations:
          summary: "kevald on {{ $labels.instance }} can't write its database, and refuses new work"
      - alert: KevalCasesFailing
        expr: keval_cases{status="failing"} > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} cases of {{ $labels.backend }} fail on {{ $labels.target }}"
      - alert: KevalMoreCasesFailing
        expr: >
          keval_cases{status="failing"}
          > (keval_cases{status="failing"} offset 1d or 0 * keval_cases{status="failing"})
        labels: {severity: warning}
        annotations:
          summary: "More cases of {{ $labels.backend }} fail on {{ $labels.target }} than a day ago"
      - alert: KevalCasesUnsteady
        expr: keval_cases{status=~"flaky|intermittent"} > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} cases of {{ $labels.backend }} are {{ $labels.status }} on {{ $labels.target }}"
      - alert: KevalTargetSilent
        expr: time() - keval_target_last_report_timestamp_seconds > 30 * 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.target }} has not reported for 30 hours"
      - alert: KevalShardsMissing
        expr: keval_missing_shards > 0
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} on {{ $labels.target }} lacks {{ $value }} shards"
      - alert: KevalJobsErring
        expr: increase(keval_jobs_total{verdict="error"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Jobs ended in error, which is no verdict on their kernels"
      - alert: KevalQueueNearlyFull
        expr: keval_jobs_in_progress{state="queued"} > 80000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} jobs are queued, and kevald refuses work at 100,000"
