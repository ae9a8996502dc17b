# The policy of the two replicas in docker-compose.yml, for the demo's traffic.
kafka:
  brokers: [kafka:9092]
  instance_id: ${KEYHEAT_INSTANCE}
listen: 0.0.0.0:9477 # within the container; the host publishes it on loopback only
sources:
  - name: shop
    access: {topics: [shop.access], format: json}
    metrics: {topics: [shop.partitions]}
changes: {topics: [changes]}
notify:
  grafana_url: http://localhost:3000
  slack: {webhook_url: "${SLACK_WEBHOOK_URL}"} # off when empty
