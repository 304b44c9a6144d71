#!/usr/bin/env bash
# Runs a command beside a throw-away Apache Kafka broker on loopback:
#
#   scripts/kafka.sh go test ./...   # the command finds it in $PUSHKA_TEST_BROKERS
#   scripts/kafka.sh                 # no command: keep the broker until Ctrl-C
#
# Needs Java 17 or later, and Maven to fetch the broker the first time.
# KAFKA_PORT (19092) and the port after it must be free. KAFKA_CPUS pins the broker.
set -euo pipefail

pom=$(cd "$(dirname "$0")" && pwd)/kafka/pom.xml
libs=${XDG_CACHE_HOME:-$HOME/.cache}/pushka/kafka-$(cksum <"$pom" | cut -d' ' -f1)
port=${KAFKA_PORT:-19092}

if [ ! -d "$libs" ]; then
  echo "Fetching Apache Kafka into $libs" >&2
  mvn -q -B -f "$pom" dependency:copy-dependencies -DoutputDirectory="$libs.part" >&2
  mv "$libs.part" "$libs"
fi

work=$(mktemp -d)
broker=
trap '[ -z "$broker" ] || { kill -9 "$broker" && wait "$broker"; } 2>/dev/null || true; rm -rf "$work"' EXIT

cat >"$work/server.properties" <<EOF
process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://127.0.0.1:$port,CONTROLLER://127.0.0.1:$((port + 1))
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:$((port + 1))
log.dirs=$work/data
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
log.cleaner.backoff.ms=200
EOF

java -cp "$libs/*" kafka.tools.StorageTool format -t pushka-test-cluster-00 -c "$work/server.properties" >"$work/log" 2>&1 ||
  { cat "$work/log" >&2; exit 1; }
${KAFKA_CPUS:+taskset -c "$KAFKA_CPUS"} java -Xmx1g -cp "$libs/*" kafka.Kafka "$work/server.properties" >"$work/log" 2>&1 &
broker=$!

deadline=$((SECONDS + 90))
until grep -q 'Kafka Server started' "$work/log"; do
  if ! kill -0 "$broker" 2>/dev/null || ((SECONDS > deadline)); then
    tail -n 30 "$work/log" >&2
    echo "Kafka did not start; is port $port or $((port + 1)) taken?" >&2
    exit 1
  fi
  sleep 0.2
done

export PUSHKA_TEST_BROKERS=127.0.0.1:$port
echo "Apache Kafka listens on $PUSHKA_TEST_BROKERS" >&2
if (($#)); then "$@"; else wait "$broker"; fi
