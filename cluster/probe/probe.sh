#!/bin/sh
# Sends real traffic from a new pod, and prints one line per check, to RESULTS too: its position, then "ok" or how it failed.
# Usage: probe.sh RESULTS RESOLV_CONF SECONDS DNS_SECONDS KIND=TARGET...
# The checks run side by side, except that the word `then` between two waits for all before it.
#
# shellcheck disable=SC2317,SC2329 # The checks are called by name.
set -u
results=$1 resolv_conf=$2 seconds=$3 dns_seconds=$4
shift 4

fetch() { timeout "$limit" wget -q -Y off -O - "$@" 2>/dev/null; }

# A small request first, which tells a closed path from one that loses only full-size packets.
check_pod() {
  outcome=unreachable
  fetch "http://$1/name" >/dev/null || return 1
  outcome=large-packets-lost
  payload=$(head -c 49152 /dev/urandom | base64 | tr -d '\n')
  [ "$(fetch --post-data "$payload" "http://$1/cgi-bin/echo")" = "$payload" ]
}

# Both endpoints must answer: a proxy that cannot balance still serves a single one.
check_service() {
  outcome=unreachable
  first=$(fetch "http://$1/name") || return 1
  for _ in $(seq 20); do
    next=$(fetch "http://$1/name") || return 1
    [ "$next" = "$first" ] || return 0
  done
  outcome=one-endpoint
  return 1
}

# For a Service on a network that keeps each client with one endpoint.
check_pinned() {
  outcome=unreachable
  fetch "http://$1/name" >/dev/null
}

check_api() {
  outcome=unreachable
  host=${1%:*}
  timeout "$limit" nc "$(echo "$host" | tr -d '[]')" "${1##*:}" </dev/null >/dev/null 2>&1
}

# The target is the address that the API's name must resolve to.
check_dns() {
  outcome=unreachable
  domain=$(sed -n 's/^search.* \(svc\.[^ ]*\).*/\1/p' "$resolv_conf")
  timeout "$limit" nslookup "kubernetes.default.$domain" 2>/dev/null | awk '{ print $NF }' | grep -qxF "$1"
}

# A connection that was opened before a Service's rules hangs, and BusyBox's timeout counts whole seconds.
knock() {
  for _ in $(seq 10); do
    wget -q -Y off -O - "http://$1/name" >/dev/null &
    request=$!
    (sleep 0.2 && kill "$request") >/dev/null &
    wait "$request" && return
  done 2>/dev/null
}

# Rules reach a node a moment after their pod is Ready, so a check repeats until it passes or time is up.
# The first attempts get less time.
repeat() {
  deadline=$(($(date +%s) + $2))
  case $3 in service=* | pinned=*) knock "${3#*=}" ;; esac
  attempts=1 limit=1
  until "check_${3%%=*}" "${3#*=}"; do
    if [ "$limit" -gt 1 ] && [ "$(date +%s)" -ge "$deadline" ]; then
      echo "$1 $outcome" | tee -a "$results"
      return
    fi
    attempts=$((attempts + 1))
    [ "$attempts" -le 3 ] || limit=3
    sleep 0.2
  done
  echo "$1 ok" | tee -a "$results"
}

position=0
for check; do
  case $check in
    then)
      wait
      # Once something has failed, the rest has had its time too.
      if grep -qv ' ok$' "$results"; then seconds=3 dns_seconds=3; fi
      continue
      ;;
    # On a new network the DNS pods are still starting.
    dns=*) repeat "$position" "$dns_seconds" "$check" & ;;
    *) repeat "$position" "$seconds" "$check" & ;;
  esac
  position=$((position + 1))
done
wait
