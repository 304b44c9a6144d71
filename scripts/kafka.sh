#!/usr/bin/env bash
# Runs a command beside a throw-away Apache Kafka broker on loopback:
#
#   scripts/kafka.sh go test ./...   # the command finds it in $PUSHKA_TEST_BROKERS
#   scripts/kafka.sh                 # no command: keep the broker until Ctrl-C
#
# That listener is plaintext and may do anything. The command also gets:
#
#   PUSHKA_TEST_SSL_BROKERS    mutual TLS; client.pem's principal may do anything
#   PUSHKA_TEST_SASL_BROKERS   SCRAM over TLS; users start with no rights
#   PUSHKA_TEST_CERTIFICATES   a directory with ca.pem, client.pem and client.key
#   PUSHKA_TEST_CLASSPATH      Kafka's jars, for its Java tools
#
# Needs Java 17 or later, OpenSSL 3, and Maven to fetch the broker the first time.
# KAFKA_PORT (19092) and the three ports after it must be free. KAFKA_CPUS pins the broker.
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

# certify NAME [OPTION...] writes NAME.key and NAME.pem.
certify() {
  openssl req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -pkeyopt ec_param_enc:named_curve -nodes -days 30 \
    -subj "/CN=$1" -keyout "$work/$1.key" -out "$work/$1.pem" "${@:2}" 2>"$work/log" || { cat "$work/log" >&2; exit 1; }
}
certify ca -addext basicConstraints=critical,CA:TRUE
certify broker -CA "$work/ca.pem" -CAkey "$work/ca.key" -addext subjectAltName=IP:127.0.0.1
certify client -CA "$work/ca.pem" -CAkey "$work/ca.key" -addext extendedKeyUsage=clientAuth
cat "$work/broker.key" "$work/broker.pem" >"$work/keystore.pem"

cat >"$work/server.properties" <<EOF
process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://127.0.0.1:$port,CONTROLLER://127.0.0.1:$((port + 1)),SSL://127.0.0.1:$((port + 2)),SASL_SSL://127.0.0.1:$((port + 3))
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL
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
group.consumer.min.heartbeat.interval.ms=100
group.consumer.heartbeat.interval.ms=500
ssl.keystore.type=PEM
ssl.keystore.location=$work/keystore.pem
ssl.truststore.type=PEM
ssl.truststore.location=$work/ca.pem
listener.name.ssl.ssl.client.auth=required
sasl.enabled.mechanisms=SCRAM-SHA-256,SCRAM-SHA-512
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS;User:CN=client
EOF

java -cp "$libs/*" kafka.tools.StorageTool format -t pushka-test-cluster-00 -c "$work/server.properties" >"$work/log" 2>&1 ||
  { cat "$work/log" >&2; exit 1; }
${KAFKA_CPUS:+taskset -c "$KAFKA_CPUS"} java -Xmx1g -cp "$libs/*" kafka.Kafka "$work/server.properties" >"$work/log" 2>&1 &
broker=$!

deadline=$((SECONDS + 90))
until grep -q 'Kafka Server started' "$work/log"; do
  if ! kill -0 "$broker" 2>/dev/null || ((SECONDS > deadline)); then
    tail -n 30 "$work/log" >&2
    echo "Kafka did not start; is a port from $port to $((port + 3)) taken?" >&2
    exit 1
  fi
  sleep 0.2
done

export PUSHKA_TEST_BROKERS=127.0.0.1:$port
export PUSHKA_TEST_SSL_BROKERS=127.0.0.1:$((port + 2)) PUSHKA_TEST_SASL_BROKERS=127.0.0.1:$((port + 3))
export PUSHKA_TEST_CERTIFICATES=$work PUSHKA_TEST_CLASSPATH="$libs/*"
echo "Apache Kafka listens on $PUSHKA_TEST_BROKERS" >&2
if (($#)); then "$@"; else wait "$broker"; fi
