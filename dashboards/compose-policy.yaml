# The policy of the two replicas in docker-compose.yml, for the demo's traffic.
kafka:
  brokers: [kafka:9092]
  instance_id: ${KEYHEAT_INSTANCE}
listen: 0.0.0.0:9477 # within the container; the host publishes it on loopback only
sources:
  - name: shop
    access: {topics: [shop.access], format: json}
    metrics: {topics: [shop.partitions]}
    capacity: {requests: 1000, writes: 300}
    keys:
      - {match: "product:*", data: mutable, owner: catalog}
      - {match: "likes:*", data: counter, owner: social}
      - {match: "balance:*", data: transactional, owner: payments}
  - name: ranks # declares no capacity
    access: {topics: [ranks.access], format: json}
    window: 500ms # so that it judges sooner
    detect: {baseline_after: 15s} # long enough not to learn from harm that has yet to page
    keys:
      - {match: leaderboard, data: mutable, owner: loyalty}
changes: {topics: [changes]}
detect: {resolve_after: 6s, reopen_within: 0s, baseline_after: 3s} # short, since the demo's failures are
notify:
  grafana_url: http://localhost:3000
  slack: {webhook_url: "${SLACK_WEBHOOK_URL}"} # off when empty
