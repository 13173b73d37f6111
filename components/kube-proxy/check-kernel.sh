#!/bin/sh
# Says why a node cannot change to a kube-proxy mode, if it cannot.
# Usage: check-kernel.sh PROC MODE IPVS_SCHEDULER NODE_PORT_RANGE
set -u
proc=$1 mode=$2 scheduler=$3 node_ports=$4

refuse() {
  echo "$1"
  exit 1
}

case $mode in
  ipvs)
    modprobe -a ip_vs "ip_vs_$scheduler" 2>/dev/null || modules=missing
    [ -e "$proc/net/ip_vs" ] || refuse "the kernel lacks IPVS (module ip_vs)"
    # Where IPVS is built in, modprobe may be absent and can tell nothing.
    if [ -n "${modules:-}" ] && grep -q '^ip_vs ' "$proc/modules" 2>/dev/null; then
      grep -q "^ip_vs_$scheduler " "$proc/modules" || refuse "the kernel lacks the IPVS scheduler ip_vs_$scheduler"
    fi
    ;;
  nftables)
    IFS=.- read -r major minor _ <"$proc/sys/kernel/osrelease"
    [ $((major * 1000 + minor)) -ge 5013 ] || refuse "nftables mode needs Linux 5.13, and this is $major.$minor"
    ;;
esac

# kube-proxy's virtual servers are NodePorts, or have an address of its device. The table gives IPv4 and ports in hexadecimal.
foreign_servers() {
  own=$(ip -o -4 address show dev kube-ipvs0 | awk '{ split($4, byte, "[./]"); printf "%02X%02X%02X%02X ", byte[1], byte[2], byte[3], byte[4] }')
  while read -r protocol server _; do
    case $protocol$server in
      FWM*) echo "$server" ;;
      *\[*) ;;
      TCP* | UDP* | SCTP*)
        port=$((0x${server#*:}))
        [ "$port" -ge "${node_ports%-*}" ] && [ "$port" -le "${node_ports#*-}" ] && continue
        case $own in *"${server%:*}"*) ;; *) echo "$server" ;; esac
        ;;
    esac
  done <"$proc/net/ip_vs"
}

# Leaving ipvs mode empties the whole IPVS table, whoever filled it, and so does every start in nftables mode.
grep -qE '^(TCP|UDP|SCTP|FWM) ' "$proc/net/ip_vs" 2>/dev/null || exit 0
if grep -q '^ *kube-ipvs0:' "$proc/net/dev"; then
  [ -n "$(foreign_servers)" ] || exit 0
else
  case $mode in iptables | none) exit 0 ;; esac
fi
refuse "something else, such as keepalived or kube-vip, has IPVS virtual servers here, which kube-proxy would delete"
