# Kafka, two replicas, demo traffic, Prometheus and Grafana, for trying keyheat
# on one machine. Anyone on it can read everything. See docs/dashboards.md.
name: keyheat

x-keyheat: &keyheat
  build: .
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-replica: &replica
  <<: *keyheat
  volumes: ["./dashboards/compose-policy.yaml:/etc/keyheat/policy.yaml:ro"]
  depends_on:
    kafka: {condition: service_healthy}
    traffic: {condition: service_started} # it creates the topics
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9477/readyz"]
    interval: 5s
    start_period: 1m

services:
  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:9092,CONTROLLER://:9093,HOST://:9094
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:9092,HOST://127.0.0.1:9094
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT,HOST:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      # The traffic never stops, so keep little of it.
      KAFKA_LOG_RETENTION_MINUTES: 15
      KAFKA_LOG_ROLL_MS: 300000
    ports: ["127.0.0.1:9094:9094"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:9092"]
      interval: 10s
      timeout: 20s
      start_period: 1m

  traffic:
    <<: *keyheat
    command: [demo, --brokers, "kafka:9092"]
    depends_on:
      kafka: {condition: service_healthy}

  keyheat-1:
    <<: *replica
    environment:
      KEYHEAT_INSTANCE: keyheat-1
      SLACK_WEBHOOK_URL: ${SLACK_WEBHOOK_URL:-}
    ports: ["127.0.0.1:9477:9477"]

  keyheat-2:
    <<: *replica
    environment:
      KEYHEAT_INSTANCE: keyheat-2
      SLACK_WEBHOOK_URL: ${SLACK_WEBHOOK_URL:-}
    ports: ["127.0.0.1:9478:9477"]

  prometheus:
    image: prom/prometheus:v3.16.0
    volumes: ["./dashboards/prometheus:/etc/prometheus:ro"]
    ports: ["127.0.0.1:9090:9090"]
    healthcheck:
      test: [CMD, promtool, check, ready]
      interval: 5s
      start_period: 30s

  grafana:
    image: grafana/grafana:13.3.2
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/keyheat/dashboards/hot-keys.json
    volumes:
      - ./dashboards/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./dashboards/grafana/dashboards:/etc/keyheat/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 5s
      start_period: 1m
