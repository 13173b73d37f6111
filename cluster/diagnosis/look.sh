#!/bin/sh
# Prints what a host has that bears on pod traffic, one fact a line, and which counters grow within SECONDS.
# It changes nothing, and loads no kernel module.
# Usage: look.sh CNI_CONF_DIR PROC OWN_CHAINS SECONDS ADDRESS...
set -u
cni_dir=$1 proc=$2 own_chains=$3 seconds=$4
shift 4
export LC_ALL=C
PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin

has() { command -v "$1" >/dev/null; }
word_after() { sed -n "s/.*$1 \(inet6* \)*\([^ ]*\).*/\2/p" | head -n 1; }

if ! has ip; then
  echo "the host has no ip command" >&2
  exit 1
fi

# In the order in which runtimes try them. Only the plugins' names are read out, since the files can hold credentials.
for file in "$cni_dir"/*; do
  case $file in
    *.conf | *.conflist | *.json) [ -f "$file" ] || continue ;;
    *) continue ;;
  esac
  types=$(tr -d ' \t\r\n' <"$file" | grep -o '"type":"[^"]*"' | cut -d '"' -f 4 | tr '\n' ,)
  echo "cni ${types:-,} ${file##*/}"
done

links=$(ip -o -d link show up)
printf '%s\n' "$links" | grep -E '\\ +(vxlan|geneve|ipip|wireguard) ' | sed 's/^/tunnel /'
printf '%s\n' "$links" | grep -E '\\ +bridge ' | sed 's/^[0-9]*: \([^:@]*\).*/bridge \1/'

# kube-proxy's device for IPVS holds the address of every Service.
ip -o address show scope global | grep -v ' kube-ipvs0 ' | while read -r _ device _ address _; do
  echo "address $device ${address%/*} $(ip -o link show dev "$device" | sed 's/.* mtu \([0-9]*\) .*/\1/')"
done

for address; do
  route=$(ip -o route get "$address" 2>&1 | head -n 1)
  echo "route $address $route"
  via=$(echo "$route" | word_after ' via') device=$(echo "$route" | word_after ' dev')
  [ -n "$via" ] || continue
  mac=$(ip neigh show "$via" dev "$device" 2>/dev/null | word_after lladdr)
  [ -n "$mac" ] || continue
  echo "neighbour $address $mac $(bridge fdb show dev "$device" 2>/dev/null | grep "^$mac" | word_after ' dst')"
done

for name in ipv4/ip_forward ipv6/conf/all/forwarding bridge/bridge-nf-call-iptables bridge/bridge-nf-call-ip6tables \
  netfilter/nf_conntrack_count netfilter/nf_conntrack_max; do
  echo "sysctl ${name##*/} $(cat "$proc/sys/net/$name" 2>/dev/null || echo absent)"
done

from() { sed "s/^/$* /"; }

# Asking a back end that is not in use would load its modules. A legacy one lists its tables here once it has any.
sample() {
  for family in ip ip6; do
    tables=$(tr '\n' ' ' 2>/dev/null <"$proc/net/${family}_tables_names")
    if [ -z "$tables" ]; then
      continue
    elif has "${family}tables-legacy-save"; then
      "${family}tables-legacy-save" -c | from legacy "$family"
    elif has "${family}tables" && ! "${family}tables" --version | grep -q nf_tables; then
      "${family}tables-save" -c | from legacy "$family"
    else
      echo "unread $tables"
    fi
  done
  if grep -qs ' nft_do_chain' "$proc/kallsyms"; then
    for family in ip ip6; do
      if has "${family}tables-nft-save"; then "${family}tables-nft-save" -c 2>/dev/null | from nft "$family"; fi
    done
    if has nft; then nft list ruleset 2>/dev/null | from nftables any; fi
  fi
  cat "$proc/net/snmp" "$proc/net/netstat" 2>/dev/null | from kernel any
  sed 's/:/ /' "$proc/net/dev" 2>/dev/null | from device any
}

{
  if [ "$seconds" -gt 0 ]; then
    sample
    sleep "$seconds"
  fi
  echo again
  sample
} | awk -v own="$own_chains" -v addresses="$*" '
  function growth(key, packets) {
    if (!again) before[key, ++first[key]] = packets
    else if ((key, ++second[key]) in before) return packets - before[key, second[key]]
    return 0
  }
  function report(backend, packets, rule) { if (++reported[packets > 0] <= 50) print "drop", backend, packets, rule }
  function mentioned(   i, found) {
    for (i in wanted) if (index($0 " ", " " wanted[i] "/") || index($0 " ", " " wanted[i] " ")) found = wanted[i]
    return found
  }
  BEGIN { split(addresses, wanted, " ") }
  $1 == "again" { again = 1; next }
  $1 == "unread" { if (again) print; next }
  { source = $1; family = $2; $1 = $2 = ""; sub(/^ +/, ""); $0 = $0 }

  source == "device" {
    received = growth($1 " in", $3); sent = growth($1 " out", $11)
    if (received + sent > 0 && $1 !~ /^(veth|cali|lxc)/) print "packets", $1, received, sent
    next
  }
  source == "kernel" && $2 !~ /^-?[0-9]/ { split($0, names, " "); next }
  source == "kernel" {
    for (i = 2; i <= NF; i++) {
      if (names[i] !~ /^(InCsumErrors|IPReversePathFilter|OutDestUnreachs)$/) continue
      if ((packets = growth($1 names[i], $i)) > 0) print "counter", $1 names[i], packets
    }
    next
  }

  source == "nftables" && $1 == "table" { table = $2 " " $3; next }
  source == "nftables" && $1 == "chain" { chain = $2; next }
  source == "nftables" && table in ofIptables { next }
  again && (address = mentioned()) != "" && !ruled[address]++ { print "ruled", address }
  source == "nftables" {
    if (table ~ / (kube-proxy|weft-)/ || chain ~ own || $0 !~ /(^| )(drop|reject)( |;|$)/) next
    isCounted = match($0, /counter packets [0-9]+ bytes [0-9]+ /)
    rule = table " " chain ": " (isCounted ? substr($0, 1, RSTART - 1) substr($0, RSTART + RLENGTH) : $0)
    if (!isCounted && again) report(source, -1, rule)
    if (isCounted && (packets = growth(rule, substr($0, RSTART + 16) + 0)) > 0) report(source, packets, rule)
    next
  }

  /^\*/ { table = family " " substr($1, 2); if (source == "nft") ofIptables[table]; next }
  /^:/ && $2 == "DROP" { $0 = $3 " -P " substr($1, 2) " DROP" }
  $2 != "-A" && $2 != "-P" { next }
  { isOwn = $3 ~ "^(" own ")" }
  isOwn && again { rules[source]++ }
  / -j (DROP|REJECT)| -P / && (!isOwn || mentioned() != "") {
    rule = substr($0, length($1) + 2)
    if ((packets = growth(source table rule, substr($1, 2) + 0)) > 0) report(source, packets, rule)
  }
  END { for (source in rules) print "rules", source, rules[source] }'
