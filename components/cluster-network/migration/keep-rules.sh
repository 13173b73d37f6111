#!/bin/bash
# Keeps on a node what lets the pods of two plugins talk as themselves, across reboots and a firewall's reloads.
# Usage: keep-rules.sh TABLE RULES CONF_DIR STAGED_DIR LINK...
set -euo pipefail
shopt -s nullglob
export PATH="$PATH:/usr/local/sbin:/usr/sbin:/sbin"
table=$1 rules=$2 conf_dir=$3 staged_dir=$4
shift 4

command -v nft >/dev/null || {
  echo "the node lacks nft; install the package nftables"
  exit 1
}

write_rules() { printf 'table ip %s\ndelete table ip %s\ntable ip %s {\n%s\n}\n' "$table" "$table" "$table" "$rules" | nft -f -; }

# A packet arrives through the tunnel of its receiver's plugin, and the reply leaves through the other.
loosen_path_filters() {
  local link file all own
  read -r all </proc/sys/net/ipv4/conf/all/rp_filter
  for link; do
    # shellcheck disable=SC2231 # A name may end in *.
    for file in /proc/sys/net/ipv4/conf/$link/rp_filter; do
      { read -r own <"$file" && if (((all > own ? all : own) == 1)); then echo 2 >"$file"; fi; } 2>/dev/null || true
    done
  done
}

# A runtime watches only its own folder, and would miss a change of the staged file that a link there leads to.
relay_changes() {
  local now
  now=$(cat /dev/null "$staged_dir"/*.conflist | cksum) || return 0
  [[ $now == "${seen-}" ]] || { echo >"$conf_dir/weft.changed" && rm -f "$conf_dir/weft.changed"; } || true
  seen=$now
}

loosen_path_filters "$@"
write_rules
while sleep 2; do
  loosen_path_filters "$@"
  nft list table ip "$table" &>/dev/null || write_rules
  relay_changes
done
