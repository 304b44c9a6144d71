# One Pushka and one Kafka, with their ports on this machine's loopback:
#   export PUSHKA_TOKEN=$(openssl rand -hex 32)
#   docker compose -f deploy/compose.yaml up --build
name: pushka

services:
  pushka:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    image: pushka:local
    pull_policy: build
    environment:
      PUSHKA_BROKERS: kafka:19092
      PUSHKA_TOKEN: ${PUSHKA_TOKEN:?set it to a long random word}
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["pushka-data:/data"]
    depends_on:
      kafka:
        condition: service_healthy
    stop_grace_period: 40s # a drain takes up to 20s
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]

  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: CONTAINERS://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://kafka:19092,HOST://localhost:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTAINERS:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka-data:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "localhost:9092", --list]
      interval: 10s
      timeout: 20s
      retries: 12
    restart: unless-stopped

volumes:
  pushka-data:
  kafka-data:
