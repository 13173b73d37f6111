#!/bin/sh
# Changes how this node reaches the API. Each verb is safe to repeat, and undoes itself if it fails.
# Usage: api-endpoint.sh [install|check|point|remove]...
# The environment has NODE, SERVER (host:port), the balancer's PORT, KUBE_DIR, MANIFEST_NAME, STORE and PATIENCE (seconds).
# `install` also takes MANIFEST, REVISION, HEALTH_PORT and UPSTREAMS.
# shellcheck disable=SC2153
set -euf
conf=$KUBE_DIR/kubelet.conf
manifest=$KUBE_DIR/$MANIFEST_NAME
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
  echo "$*"
  exit 1
}
say() { said="${said:+$said; }$*"; }

eventually() {
  deadline=$(($(date +%s) + PATIENCE))
  until "$@"; do
    [ "$(date +%s)" -lt "$deadline" ] || return 1
    sleep 0.2
  done
}

setting() { sed -n "s/^[ -]*$1: *//p" "$conf" | tr -d "\"'\r" | head -n 1; }

# The path of a file that the kubelet's config names or holds.
credential() {
  [ -n "$(setting "$1-data")" ] || { setting "$1" && return; }
  setting "$1-data" | base64 -d >"$work/$1"
  echo "$work/$1"
}

fetch() { curl --silent --show-error --globoff --noproxy '*' --max-time 3 --stderr "$work/error" "$@"; }
ask_api() { fetch --cacert "$(credential certificate-authority)" "$@"; }
reason() { head -n 1 "$work/error"; }

# Whether any socket is in this state with this port at its own (2) or its other (3) end, on loopback or any address.
has_socket() {
  cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | awk -v state="$1" -v end="$2" -v port="$(printf %04X "$3")" \
    '$4 == state && $end ~ ("(^0+|7F|^0+1000000):" port "$") { found = 1 } END { exit !found }'
}
is_listening() { has_socket 0A 2 "$1"; }
is_unused() { ! has_socket 01 3 "$PORT"; }

# The kubelet ignores a hidden file, and so never reads half of one.
put() {
  hidden=$(dirname "$2")/.weft-new
  (umask 077 && cat "$1" >"$hidden")
  sync "$hidden"
  mv -f "$hidden" "$2"
}

answers() { ask_api --output /dev/null "https://$SERVER/version"; }
serves_revision() { [ "$(fetch "http://127.0.0.1:$HEALTH_PORT/revision")" = "$REVISION" ] && answers; }

install() {
  for upstream in $UPSTREAMS; do
    status=0
    ask_api --output /dev/null --connect-to "::$upstream" "https://$SERVER/version" || status=$?
    # Any other failure is a control plane that is down, which is what the balancer is for.
    case $status in 51 | 60) fail "the certificate of $upstream does not do for ${SERVER%:*}: $(reason)" ;; esac
  done
  if [ -e "$manifest" ]; then
    cp "$manifest" "$work/before"
  else
    for port in "$PORT" "$HEALTH_PORT"; do
      ! is_listening "$port" || fail "something else listens on port $port. Set weft:cluster.localBalancer."
    done
  fi
  printf %s "$MANIFEST" >"$work/manifest"
  mkdir -p "$(dirname "$manifest")"
  put "$work/manifest" "$manifest"
  if ! eventually serves_revision; then
    if [ -e "$work/before" ]; then put "$work/before" "$manifest"; else rm "$manifest"; fi
    fail "the balancer has not answered in $PATIENCE s, and its manifest is as it was: $(reason)"
  fi
  say "the balancer answers"
}

check() {
  eventually answers || fail "the API does not answer there: $(reason)"
  say "the API answers at $SERVER"
}

heartbeat() {
  ask_api --fail --cert "$(credential client-certificate)" --key "$(credential client-key)" \
    "https://$SERVER/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/$NODE" | grep -o '"renewTime": *"[^"]*"'
}
has_new_heartbeat() { latest=$(heartbeat) && [ "$latest" != "$1" ]; }

point() {
  # The copy outlives a run that is killed, so that the next one neither skips the restart nor loses the way back.
  before=$STORE/kubelet.conf.before
  if [ ! -e "$before" ]; then
    if [ "$(setting server | sed 's|//localhost:|//127.0.0.1:|')" = "https://$SERVER" ]; then
      say "the kubelet already uses it"
      return
    fi
    # A new node's first heartbeat may be ten seconds away.
    eventually has_new_heartbeat "" || fail "the kubelet's credentials do not work there, so it was left as it is: $(reason)"
    mkdir -p "$STORE"
    put "$conf" "$before"
  fi
  sed "s|^\([ -]*server:\).*|\1 https://$SERVER|" "$before" >"$work/conf"
  put "$work/conf" "$conf"
  # Only a heartbeat from after the old kubelet's end shows that the new one reaches the API.
  if systemctl restart kubelet 2>/dev/null && eventually has_new_heartbeat "" && eventually has_new_heartbeat "$latest"; then
    rm "$before"
    say "the kubelet uses $SERVER"
    return
  fi
  put "$before" "$conf"
  rm "$before"
  systemctl restart kubelet || true
  fail "the kubelet has not come back, and has its old config again. See journalctl --unit kubelet."
}

remove() {
  [ -e "$manifest" ] || { say "it has no balancer" && return; }
  eventually is_unused || fail "something still uses the balancer on port $PORT, so it stays. Point that elsewhere."
  rm "$manifest"
  say "the balancer is gone"
}

command -v curl >/dev/null || fail "the node lacks curl"
[ -e "$conf" ] || fail "the node has no $conf"
for verb; do
  case $verb in
    install) install ;;
    check) check ;;
    point) point ;;
    remove) remove ;;
    *) exit 2 ;;
  esac
done
echo "${said:-}"
