# Prometheus rules. docs/alerts.md says what to do about each, and which labels they rely on.
# Every selector names its job, which is where the chart narrows it to one namespace.
groups:
  - name: paddock
    rules:
      # Members are asked, since the operator may be down, and so is the operator, since pods that
      # are gone say nothing.
      - alert: PaddockNoQuorum
        expr: |
          (
            max by (namespace, ensemble) (paddock_ready{job="paddock"}) == 0
            or max by (namespace, ensemble) (paddock_ensemble_condition{job="paddock-operator", condition="Ready", status="False"})
          )
          unless on (namespace, ensemble) paddock_ensemble_condition{job="paddock-operator", condition="Ready", reason="Founding"}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.ensemble }} has no quorum and serves no client."

      - alert: PaddockMemberDown
        expr: |
          max by (namespace, ensemble) (quorum_size{job="paddock"})
            - sum by (namespace, ensemble) (paddock_ready{job="paddock"}) > 0
          or max by (namespace, ensemble) (paddock_ensemble_condition{job="paddock-operator", condition="Degraded", reason="MembersDown"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A member of {{ $labels.namespace }}/{{ $labels.ensemble }} does not serve."

      - alert: PaddockMemberLagging
        expr: max by (namespace, ensemble, member) (paddock_member_lag_entries{job="paddock"}) > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.ensemble }}-{{ $labels.member }} is {{ $value }} log entries behind its leader."

      - alert: PaddockFrequentElections
        expr: max by (namespace, ensemble) (increase(paddock_leader_changes_total{job="paddock"}[15m])) > 4
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.ensemble }} changed leader more than four times in 15 minutes."

      - alert: PaddockDiskFull
        expr: max by (namespace, ensemble, pod) (max_over_time(paddock_disk_full{job="paddock"}[5m])) == 1
        labels: {severity: critical}
        annotations:
          summary: "The volume of {{ $labels.namespace }}/{{ $labels.pod }} is full."

      - alert: PaddockDataNearLimit
        expr: max by (namespace, ensemble) (paddock_data_bytes{job="paddock"} / (paddock_data_limit_bytes{job="paddock"} > 0)) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The data of {{ $labels.namespace }}/{{ $labels.ensemble }} is at {{ $value | humanizePercentage }} of its limit."

      - alert: PaddockSlowSyncs
        expr: histogram_quantile(0.99, sum by (namespace, ensemble, pod, le) (rate(paddock_log_sync_seconds_bucket{job="paddock"}[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One in a hundred log syncs of {{ $labels.namespace }}/{{ $labels.pod }} takes over {{ $value | humanizeDuration }}."

      - alert: PaddockRefusingClients
        expr: sum by (namespace, ensemble, limit) (rate(paddock_refusals_total{job="paddock"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.ensemble }} keeps refusing clients for its limit on {{ $labels.limit }}."

      # A certificate is renewed with a third of its life left. Asking that it be twice as old as
      # the time left keeps short-lived ones quiet while their renewal works.
      - alert: PaddockCertificateExpiring
        expr: |
          min by (namespace, ensemble) (paddock_certificate_expiry_timestamp_seconds{job="paddock"})
            == min by (namespace, ensemble) (paddock_certificate_expiry_timestamp_seconds{job="paddock"} offset 14d)
            < time() + 7 * 86400
          or min by (namespace, ensemble) (paddock_certificate_expiry_timestamp_seconds{job="paddock"})
            == min by (namespace, ensemble) (paddock_certificate_expiry_timestamp_seconds{job="paddock"} offset 12h)
            < time() + 6 * 3600
          or min by (namespace, ensemble) (paddock_certificate_expiry_timestamp_seconds{job="paddock"})
            < time()
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A certificate of {{ $labels.namespace }}/{{ $labels.ensemble }} was not renewed, and its life ends at {{ $value | humanizeTimestamp }}."

      - alert: PaddockChangeStuck
        expr: max by (namespace, ensemble) (paddock_ensemble_condition{job="paddock-operator", condition="Progressing", status="True", reason!="Paused"})
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The spec of {{ $labels.namespace }}/{{ $labels.ensemble }} has not been fully in effect for 30 minutes."

      - alert: PaddockOperatorDown
        expr: |
          max by (job, operator) (paddock_operator_is_leader{job="paddock-operator"}) == 0
          or absent(paddock_operator_is_leader{job="paddock-operator"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No replica of the Paddock operator leads, so nothing is scaled, healed or renewed.

      - alert: PaddockOperatorFailing
        expr: |
          max by (namespace, ensemble) (paddock_ensemble_failed_passes{job="paddock-operator"}) > 0
          or sum by (namespace) (increase(paddock_operator_watch_failures_total{job="paddock-operator"}[10m])) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The Paddock operator cannot {{ with $labels.ensemble }}look after {{ $labels.namespace }}/{{ . }}{{ else }}watch its objects{{ end }}."
