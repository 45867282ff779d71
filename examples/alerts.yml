# Alert rules for Prometheus, on the metrics at /metrics (see docs/monitoring.md). Each resvd reports on
# the whole site, so each rule takes the worst value from all the daemons that Prometheus scrapes.
groups:
  - name: resv
    rules:
      - alert: ResvPeerDown
        expr: min by (peer) (resv_peer_up) == 0
        for: 2m
        annotations:
          summary: "{{ $labels.peer }} does not answer. Run 'resv doctor'."
      - alert: ResvClockWrong
        expr: min by (peer) (resv_clock_trusted) == 0
        for: 5m
        annotations:
          summary: "The clock of {{ $labels.peer }} is wrong. Run 'resv doctor'."
      - alert: ResvClaimUndecided
        expr: max by (peer) (resv_undecided_claims) > 0
        for: 5m
        annotations:
          summary: "{{ $labels.peer }} holds nodes for a booking whose jury is out of reach."
      - alert: ResvReservationDegraded
        expr: max(resv_reservations{state="degraded"}) > 0
        for: 10m
        annotations:
          summary: "A reservation lacks nodes. Run 'resv list --state degraded'."
      - alert: ResvInstanceLeaked
        expr: max by (peer, pool) (resv_leaked_instances) > 0
        for: 5m
        annotations:
          summary: "Pool {{ $labels.pool }} has instances that should be gone. Run 'resv cloud'."
      - alert: ResvPoolFailing
        expr: max by (peer, pool) (resv_pool_failing) > 0
        for: 2m
        annotations:
          summary: "Pool {{ $labels.pool }} has trouble with its cloud. Run 'resv cloud'."
      - alert: ResvPoolHalted
        expr: max by (peer, pool) (resv_pool_halted) > 0
        annotations:
          summary: "Pool {{ $labels.pool }} starts no more instances. Run 'resv cloud'."
      - alert: ResvCloudNodesLate
        expr: max by (peer, pool) (resv_late_nodes) > 0
        for: 10m
        annotations:
          summary: "A reservation has begun without nodes of pool {{ $labels.pool }}. Run 'resv cloud'."
