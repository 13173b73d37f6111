#!/bin/sh
# Says why a node cannot change to a kube-proxy mode, if it cannot.
# Usage: check-kernel.sh PROC MODE IPVS_SCHEDULER
set -u
proc=$1 mode=$2 scheduler=$3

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

# Whenever kube-proxy clears up after another mode it empties the whole IPVS table, whoever filled it.
if [ "$mode" != iptables ] && grep -qE '^(TCP|UDP|SCTP|FWM) ' "$proc/net/ip_vs" 2>/dev/null; then
  grep -q '^ *kube-ipvs0:' "$proc/net/dev" ||
    refuse "something else, such as keepalived or kube-vip, has IPVS virtual servers here, which kube-proxy would delete"
fi
