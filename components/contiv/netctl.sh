#!/bin/bash
# Waits until netmaster answers. Then it sets the forwarding mode and creates the networks, where they are not yet so.
# Arguments are NAME=VALUE, and a list repeats its name: netctl (its path), netmaster (a URL), patience (seconds), mode,
# and network, as 'TENANT NAME TYPE ENCAP TAG SUBNET GATEWAY'. With 'yields' after that, one that exists may have others.
set -euo pipefail
source ../core/ssh/arguments.sh
netctl=$(values netctl) patience=$(values patience)
mapfile -t netmasters < <(values netmaster)
turn=0 answer='' refusal='' silences=()

fail() {
  echo "$(hostname): $*" >&2
  exit 1
}

# Leaves what it prints in `answer`, or its error in `refusal`, without the log's fields and the stack trace.
ctl() {
  local status=0
  answer=$(timeout 10 "$netctl" --netmaster "${netmasters[turn]}" "$@" 2>&1 </dev/null) || status=$?
  ((status != 0)) || return 0
  refusal=$(sed -n '/msg="/{s/.*msg="//; s/" *$//; p; q}' <<<"$answer")
  refusal=${refusal:-${answer:-no answer in 10 s}}
  return 1
}

try_next() {
  silences[turn]="  ${netmasters[turn]}: $refusal"
  ((SECONDS < patience)) || fail "netmaster has not answered in $patience s:$(printf '\n%s' "${silences[@]}")"
  turn=$(((turn + 1) % ${#netmasters[@]}))
  ((turn != 0)) || sleep 1
}

# Reads a JSON list of objects, and prints these fields of each on a line, with - for one that is absent.
fields() {
  { grep -oE '"([^"\\]|\\.)*"|[][{}:,]|[^][{}:,"[:space:]]+' || true; } | awk -v names="$*" '
    /^[[{]$/ { if (++depth == 2) split("", found) }
    /^[]}]$/ && depth-- == 2 {
      count = split(names, name, " ")
      for (i = 1; i <= count; i++) printf "%s%s", (found[name[i]] == "" ? "-" : found[name[i]]), (i < count ? " " : "\n")
    }
    { token = $0; gsub(/^"|"$/, "", token) }
    depth == 2 && previous == ":" && $0 !~ /^[][{}]$/ { found[key] = token }
    depth == 2 && previous ~ /^[{,]$/ { key = token }
    { previous = $0 }'
}

read_list() {
  until ctl "$@" --json && { [[ $answer == \[* ]] || { refusal="that is no JSON list: ${answer:0:200}" && false; }; }; do
    try_next
  done
}

# After a write has failed: whether netmaster has said no, rather than nothing.
is_refused() {
  ! grep -qiE 'dial tcp|connection re|(^|: |unexpected )EOF$|no answer in|leader not found|self proxying|bad gateway|status 50[234]|etcd cluster' <<<"$refusal"
}

read_globals() {
  while read_list global info; do
    read -r mode private_subnet <<<"$(fields fwdMode pvtSubnet <<<"$answer")"
    [[ -z $mode ]] || return 0
    refusal="it has no global settings yet"
    try_next
  done
}

read_networks() {
  read_list net ls --all
  networks=$(fields tenantName networkName nwType encap pktTag subnet gateway <<<"$answer")
}

list_networks() { awk 'NF { print "  " $1 ":" $2 " (" $6 ")" }' <<<"$networks" | sort; }

set_mode() {
  local wanted=$1 was=$mode
  while [[ $mode != "$wanted" ]]; do
    read_networks
    [[ -z $networks ]] || fail "the forwarding mode stays $mode. Contiv changes it to $wanted only while it has no network, and it has:
$(list_networks)
Set weft:network.forwardingMode back. Or, if the cluster can take an outage, stop every pod and remove those with \`netctl net rm\`."
    # Unless it is told the private subnet, netctl resets it.
    if ! ctl global set --fwd-mode "$wanted" --private-subnet "$private_subnet"; then
      ! is_refused || fail "Contiv refuses to change the forwarding mode from $mode to $wanted: $refusal"
      try_next
    fi
    read_globals
  done
  if [[ $was == "$wanted" ]]; then echo "the forwarding mode is already $wanted"; else echo "changed the forwarding mode from $was to $wanted"; fi
}

describe() {
  local encap=$2
  [[ $encap != vlan ]] || encap+=" ${3/-/0}"
  echo "${1/-/data}, $encap, subnet $4, gateway ${5/-/none}"
}

create_network() {
  local tenant=$1 name=$2 flags=(--nw-type "$3" --encap "$4" --pkt-tag "$5" --subnet "$6" --gateway "$7")
  read_list tenant ls
  if ! grep -qxF -- "$tenant" <<<"$(fields tenantName <<<"$answer")"; then ctl tenant create "$tenant" || return 1; fi
  ctl net create --tenant "$tenant" "${flags[@]}" "$name"
}

ensure_network() {
  local tenant=$1 name=$2 wanted found outcome="is already as the stack says" refused=
  wanted=$(describe "${@:3:5}")
  # A write whose answer was lost, or that another run got ahead of, shows in the next reading.
  while read_networks; do
    read -ra found <<<"$(awk -v key="$tenant:$name" '$1 ":" $2 == key' <<<"$networks")"
    ((${#found[@]} == 0)) || break
    [[ -z $refused ]] || fail "Contiv refuses to create $tenant:$name ($wanted): $refused
It has:
$(list_networks)"
    outcome="is created"
    if create_network "$@"; then continue; elif is_refused; then refused=$refusal; else try_next; fi
  done
  if [[ $(describe "${found[@]:2}") != "$wanted" ]]; then
    [[ ${8:-} && ${found[2]} == "$3" ]] || fail "Contiv has $tenant:$name with other settings, and cannot change a network.
  in Contiv:    $(describe "${found[@]:2}")
  in the stack: $wanted
Give the stack those settings. Or, if nothing uses it: netctl net rm -t $tenant $name"
    outcome="is kept as it is"
  fi
  echo "$tenant:$name $outcome (${found[5]})"
}

read_globals
[[ $(values mode) || $(values network) ]] || echo "netmaster answers at ${netmasters[turn]}"
[[ -z $(values mode) ]] || set_mode "$(values mode)"
while read -ra network; do ensure_network "${network[@]}"; done < <(values network)
