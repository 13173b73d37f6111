#!/bin/bash
# Writes Flannel's network configuration to etcd, unless leases were given out under another one.
# Arguments are NAME=VALUE, and a list repeats its name: api (2 or 3), endpoint, name, leases, value; ca with cert and
# key, or with ca-key; and FIELD=VALUE under wanted, and under usual for what Flannel assumes of a field that is absent.
set -euo pipefail
source ../core/ssh/arguments.sh
export PATH=$PATH:/usr/local/bin:/opt/bin
api=$(values api) name=$(values name) value=$(values value) leases=$(values leases)
ca=$(values ca) cert=$(values cert) key=$(values key)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
  echo "$(hostname): $*" >&2
  exit 1
}

# kubeadm puts etcdctl only into etcd's container.
find_etcdctl() {
  local pid
  command -v etcdctl && return
  for pid in $(pidof etcd || true); do
    [[ ! -x /proc/$pid/root/usr/local/bin/etcdctl ]] || { echo "/proc/$pid/root/usr/local/bin/etcdctl" && return; }
  done
  fail "it has no etcdctl, neither in its PATH nor in a running etcd's container."
}

# A certificate for a host of etcd that is no Node. Its key never leaves this run's folder.
make_certificate() {
  cert=$work/client.crt key=$work/client.key
  {
    openssl ecparam -name prime256v1 -genkey -noout -out "$key" &&
      openssl req -new -key "$key" -subj /CN=weft -out "$work/request" &&
      openssl x509 -req -in "$work/request" -CA "$ca" -CAkey "$(values ca-key)" -set_serial "0x$(openssl rand -hex 16)" \
        -days 1 -extfile <(echo extendedKeyUsage=clientAuth) -out "$cert"
  } 2>"$work/log" || fail "could not sign a client certificate: $(<"$work/log")"
}

ctl() {
  local flags=(--endpoints "$endpoint")
  if [[ $api == 3 ]]; then
    flags+=(--dial-timeout 3s --command-timeout 8s)
    [[ -z $ca ]] || flags+=(--cacert "$ca" --cert "$cert" --key "$key")
  else
    flags+=(--no-sync --timeout 3s --total-timeout 8s)
    [[ -z $ca ]] || flags+=(--ca-file "$ca" --cert-file "$cert" --key-file "$key")
  fi
  # Without the host's own ETCDCTL_ variables, which clash with flags.
  env -i "ETCDCTL_API=$api" "$etcdctl" "${flags[@]}" "$@" 2>"$work/log"
}

unless_absent() { "$@" || grep -q 'Key not found' "$work/log"; }

read_config() {
  if [[ $api == 3 ]]; then ctl get --print-value-only "$name"; else unless_absent ctl get --quorum "$name"; fi
}

read_leases() {
  if [[ $api == 3 ]]; then ctl get --prefix --keys-only "$leases"; else unless_absent ctl ls --quorum "$leases"; fi
}

quoted() {
  local text=${1//\\/\\\\}
  text=${text//\"/\\\"}
  printf '"%s"' "${text//$'\n'/\\n}"
}

# A compare-and-swap against the value that was read. The next read shows whether it was written.
write_config() {
  if [[ $api == 2 ]]; then
    if [[ $found ]]; then ctl set --swap-with-value "$found" "$name" "$value"; else ctl mk "$name" "$value"; fi
  else
    local revision
    revision=$(sed -n 's/^"ModRevision" *: *//p' "$work/fields")
    printf '%s\n' "mod(\"$name\") = \"${revision:-0}\"" "" "put $name $(quoted "$value")" "" "" | ctl txn
  fi >/dev/null
}

# Flannel matches a field's name in any case, and so does this.
differences() {
  local field wanted have
  while IFS='=' read -r field wanted; do
    have=$(tr -d ' \t\r\n' <<<"$found" | grep -oiE "\"$field\":\"?[^\",}]*" | tail -n 1 | cut -d: -f2- | tr -d '"' || true)
    [[ $have && $have != 0 ]] || have=$(values "usual=$field")
    [[ ${have,,} == "${wanted,,}" ]] || echo "$field ${have:-unset} → $wanted"
  done < <(values wanted)
}

# Returns 1 if this member does not answer.
settle() {
  local held
  [[ $api == 2 ]] || ctl get --write-out fields "$name" >"$work/fields" || return 1
  found=$(read_config) || return 1
  [[ -z $found || $(differences) ]] || { echo "$name is already as the stack says" && return; }
  held=$(read_leases) || return 1
  if [[ $found && $held ]]; then
    fail "$name was left as it is. This change would strand its leases ($(grep -c . <<<"$held")): $(differences | paste -sd, -).
Give the stack those settings, or another weft:etcd.prefix. If no node uses the leases, delete $leases."
  fi
  write_config || return 1
  found=$(read_config) || return 1
  [[ $found && -z $(differences) ]] || fail "someone else has just written $name: $found"
  echo "wrote $name"
}

etcdctl=$(find_etcdctl)
[[ -z $(values ca-key) ]] || make_certificate
refusals=
for endpoint in $(values endpoint); do
  settle && exit
  refusals+=$'\n'"$endpoint: $(grep -v '^{' "$work/log" | head -n 3 | paste -sd' ' - || true)"
done
[[ $api == 3 ]] || refusals+=$'\nThis Flannel reads the v2 API, which etcd serves only with --enable-v2, and not at all from 3.6.'
fail "no member of etcd answers:$refusals"
