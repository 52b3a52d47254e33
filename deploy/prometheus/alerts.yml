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
      # These two fire for a day. They look at the two days before it, as a bad board's failure is
      # cleared each night from another board's pass on the new build until its own turn.
      - alert: KevalNewRegression
        expr: >
          keval_regressions
          > (max_over_time(keval_regressions[2d] offset 1d) or 0 * keval_regressions)
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value }} case{{ if ne $value 1.0 }}s{{ end }} of {{ $labels.backend }} regressed on
            {{ $labels.target }}{{ with $labels.first_bad }} with build {{ . }}{{ end }}
      - alert: KevalMoreCasesFailing
        expr: >
          keval_unwaived_cases{status="failing"}
          > (max_over_time(keval_unwaived_cases{status="failing"}[2d] offset 1d)
            or 0 * keval_unwaived_cases{status="failing"})
        labels: {severity: warning}
        annotations:
          summary: "More cases of {{ $labels.backend }} fail on {{ $labels.target }} than a day ago"
      - alert: KevalCasesFailing
        expr: keval_unwaived_cases{status="failing"} > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} cases of {{ $labels.backend }} fail on {{ $labels.target }}"
      - alert: KevalCasesUnsteady
        expr: keval_unwaived_cases{status=~"flaky|intermittent"} > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} cases of {{ $labels.backend }} are {{ $labels.status }} on {{ $labels.target }}"
      - alert: KevalSlowdown
        expr: keval_slowdowns > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value }} case{{ if ne $value 1.0 }}s{{ end }} of {{ $labels.backend }} slowed down on
            {{ $labels.target }}{{ with $labels.first_slow }} with build {{ . }}{{ end }}
      - alert: KevalWaiverExpiring
        expr: keval_waiver_expiry_timestamp_seconds - time() < 3 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The waiver {{ $labels.waiver }} expires in {{ $value | humanizeDuration }}, and failures still rest on it"
      - alert: KevalTargetSilent
        expr: time() - keval_target_last_report_timestamp_seconds > 30 * 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.target }} has not reported for 30 hours"
      - alert: KevalHostSilent
        expr: >
          time() - keval_host_last_report_timestamp_seconds > 30 * 3600
          unless ignoring (host) time() - keval_target_last_report_timestamp_seconds > 30 * 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} of {{ $labels.target }} has not reported for 30 hours"
      - alert: KevalHostWithoutVerdicts
        expr: >
          keval_host_last_report_timestamp_seconds - keval_host_last_verdict_timestamp_seconds
          > 12 * 3600
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} of {{ $labels.target }} reports only errors and skips"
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
