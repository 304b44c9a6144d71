#!/usr/bin/env bash
# Installs Pushka outside the checkout, from an archive of the working tree and
# from a clone of its last commit, and has each binary deliver records.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
dev=
trap '[ -z "$dev" ] || kill "$dev" 2>/dev/null || true; wait; rm -rf "$work"' EXIT
cd "$work"

# await COMMAND... repeats a command until it succeeds.
await() {
  local deadline=$((SECONDS + 60))
  until "$@"; do
    if ! kill -0 "$dev" 2>/dev/null || ((SECONDS > deadline)); then
      cat log >&2
      echo "Gave up waiting for: $*" >&2
      exit 1
    fi
    sleep 0.2
  done
}

has_delivered() { "$1" sub status installed --json --server "$2" | grep '^  "delivered": [1-9]' >/dev/null; }

# delivers BINARY subscribes the sample receiver to the sample topic, and sees records arrive.
delivers() {
  "$1" --version
  : >log
  "$1" dev --listen 127.0.0.1:0 >log 2>&1 &
  dev=$!
  await grep -q '^ *Receiver ' log
  local server receiver
  server=$(awk '$1 == "API" { print $2 }' log)
  receiver=$(awk '$1 == "Receiver" { sub(/,$/, "", $2); print $2 }' log)
  echo "{name: installed, topics: [orders], start: earliest, url: '$receiver/installed'}" | "$1" sub apply - --server "$server" | tail -n 1
  await has_delivered "$1" "$server"
  kill "$dev"
  wait "$dev"
  dev=
}

DIST=$work/dist VERSION=check "$root/scripts/release.sh" "$(go env GOHOSTOS)/$(go env GOHOSTARCH)"
(cd dist && shasum -c SHA256SUMS)
tar -xzf dist/*.tar.gz
[ "$(pushka-check-*/pushka --version)" = "pushka version check" ]
delivers "$work"/pushka-check-*/pushka

git clone -q "file://$root" clone
CGO_ENABLED=0 GOBIN=$work/bin go install -C clone -trimpath ./cmd/pushka
rm -rf clone
delivers "$work/bin/pushka"
echo "Both installations deliver."
