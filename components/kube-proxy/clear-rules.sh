#!/bin/sh
# Clears what kube-proxy's other modes have left in the kernel, once a kube-proxy in mode $MODE has written its rules.
# `kube-proxy --cleanup` cannot do that: it takes the new rules too, forgets the IPv6 ipsets, and fails on an IPVS node.
# The tools are those of kube-proxy's image, which has no shell. A container of it waits in this pod, named by $POD.
# Usage: clear-rules.sh PROC SECONDS
#
# shellcheck disable=SC2317,SC2329 # wait_until calls functions by name.
set -u
proc=$1 seconds=$2
nsenter=$(command -v nsenter)

# Other programs, such as the kubelet and kube-router, have chains and sets that begin with KUBE- too.
of_both='nat/KUBE-(SERVICES|POSTROUTING|MARK-MASQ)|filter/KUBE-(FORWARD|PROXY-FIREWALL)'
of_iptables='nat/KUBE-(SVC|SVL|FW|EXT|XLB|SEP)-[A-Z2-7]+|filter/KUBE-(EXTERNAL-)?SERVICES|.*/KUBE-(NODEPORTS|PROXY-CANARY)'
of_ipvs='nat/KUBE-(LOAD-BALANCER|FIREWALL)|filter/KUBE-(SOURCE-RANGES-FIREWALL|IPVS-(OUT-)?FILTER)|.*/KUBE-NODE-PORT'
ipvs_sets='^KUBE-(6-)?(LOOP-BACK|CLUSTER-IP|EXTERNAL-IP|LOAD-BALANCER|NODE-PORT|HEALTH-CHECK|IPVS-IPS)'
# The two modes share the chain KUBE-PROXY-FIREWALL, and each jumps to it with a comment of its own.
case $MODE in
  iptables) chains=$of_ipvs comment='"kube-proxy firewall rules"' ;;
  ipvs) chains=$of_iptables comment='"kubernetes load balancer firewall"' ;;
  *) chains="$of_both|$of_iptables|$of_ipvs" comment='"kube-proxy firewall rules"' ;;
esac

fail() {
  echo "$1"
  exit 1
}

wait_until() {
  deadline=$(($(date +%s) + seconds))
  until "$@"; do
    [ "$(date +%s)" -le "$deadline" ] || return 1
    sleep 0.5
  done
}

# The brackets keep grep from finding its own command line.
find_toolbox() {
  toolbox=$(grep -ls "[-]-write-config-to=/$POD" "$proc"/[0-9]*/cmdline | sed -n '1s|/cmdline$||p')
  [ -n "$toolbox" ]
}

tool() { "$nsenter" -t "${toolbox##*/}" -m -- "$@"; }

has_device() { grep -q '^ *kube-ipvs0:' "$proc/net/dev"; }

nft_tables() { tool nft list tables 2>/dev/null | grep -E '^table ip6? kube-proxy$'; }

has_synced() {
  [ "$MODE" != none ] || return 0
  [ "$MODE" != nftables ] || { nft_tables >/dev/null; return; }
  { tool iptables-save -t nat; tool ip6tables-save -t nat; } 2>/dev/null | awk -v mode="$MODE" '
    $1 == ":KUBE-NODEPORTS" { iptables = 1 }
    /^-A KUBE-SERVICES .*--match-set KUBE-/ { ipvs = 1 }
    END { exit !(mode == "ipvs" ? ipvs : iptables && !ipvs) }'
}

# Prints the input for PROGRAM-restore that removes the stale chains and the jumps to them. The portmap plugin can be set
# to use KUBE-MARK-MASQ, which then stays.
stale_rules() {
  tool "$1-save" 2>/dev/null | awk -v stale="^($chains)\$" -v comment="$comment" '
    function emit(line) { if (!lines++) print "*" table; print line }
    /^\*/ { table = substr($0, 2); lines = 0; split("", own) }
    /^:/ && (table "/" substr($1, 2)) ~ stale { own[substr($1, 2)] = 1 }
    /^-A/ && !($2 in own) && $(NF - 1) ~ /^-[jg]$/ {
      if ($NF == "KUBE-MARK-MASQ") delete own[$NF]
      else if (($NF in own) || index($0, comment)) emit("-D" substr($0, 3))
    }
    /^COMMIT/ {
      for (chain in own) emit("-F " chain)
      for (chain in own) emit("-X " chain)
      if (lines) print
    }'
}

# Only kube-proxy itself can empty the IPVS table. It removes nothing else if its PATH has no program but modprobe.
clear_ipvs() {
  mkdir -p "$toolbox/root/only-modprobe"
  for file in /sbin/modprobe /usr/sbin/modprobe /bin/modprobe; do
    ! tool "$file" ip_vs || ln -sf "$file" "$toolbox/root/only-modprobe/modprobe"
  done 2>/dev/null
  PATH=/only-modprobe "$nsenter" -t "${toolbox##*/}" -m -- "$toolbox/exe" --cleanup 2>&1 | tail -n 2
}

# Removes what it finds, and names that in $left. Rules go before the sets that they refer to.
clear_once() {
  left=
  if [ "$MODE" != ipvs ] && has_device; then
    left="$left, kube-ipvs0 and its virtual servers"
    clear_ipvs
  fi
  for program in iptables ip6tables; do
    rules=$(stale_rules "$program")
    [ -n "$rules" ] || continue
    left="$left, rules in $program"
    printf '%s\n' "$rules" | tool "$program-restore" --wait --noflush
  done
  if [ "$MODE" != ipvs ] && sets=$(tool ipset list -name 2>/dev/null | grep -E "$ipvs_sets"); then
    left="$left, ipsets"
    echo "$sets" | sed 's/^/destroy /' | tool ipset restore
  fi
  if [ "$MODE" != nftables ] && tables=$(nft_tables); then
    left="$left, the nftables table kube-proxy"
    echo "$tables" | sed 's/^/delete /' | tool nft -f -
  fi
}

wait_until find_toolbox || fail "the container of kube-proxy's image has not started"
wait_until has_synced || fail "kube-proxy has written no $MODE rules in $seconds s, so the earlier ones were kept"
errors=$(mktemp)
for _ in 1 2 3 4; do
  clear_once >"$errors" 2>&1
  # Without that container no tool would find anything.
  [ -e "$toolbox/exe" ] || fail "the container of kube-proxy's image has ended"
  [ -n "$left" ] || exit 0
done
fail "these are left: ${left#, }
$(tail -n 5 "$errors")"
