#!/bin/sh
# Runs two ranks on an address that is not loopback, as only such traffic is encrypted. Start it in a network namespace
# of its own, where nobody else can reach them:   unshare -rn sh off_loopback.sh PYTHON [JOIN OPTION...] PROG.py [ARG...]
set -eu
python=$1
shift
address=198.18.0.1
ip link set lo up
ip address add $address/32 dev lo

TAGWIRE_HOME=$(mktemp -d)
export TAGWIRE_HOME
"$python" -m tagwire_cli broker >/dev/null &
started=$!
trap 'kill $started 2>/dev/null || true; wait; rm -rf "$TAGWIRE_HOME"' EXIT
trap 'exit 143' TERM INT
until [ -s "$TAGWIRE_HOME/address" ]; do
    kill -0 $started
    sleep 0.05
done
"$python" -m tagwire_cli join --job-key comparison --index 0 --tasks 1 --local-ranks 2 --transport zmq \
    --advertise $address "$@" &
started="$started $!"
wait $!
