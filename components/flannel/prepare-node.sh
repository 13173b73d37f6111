#!/bin/sh
# Checks that the node has what Flannel needs, and only then installs its CNI configuration, which makes the node Ready.
# Usage: prepare-node.sh REPORT BRIDGE_SYSCTL BIN_DIR CONF_SOURCE CONF_TARGET PLUGIN...
set -eu
report=$1 bridge_sysctl=$2 bin_dir=$3 conf_source=$4 conf_target=$5
shift 5
conf_dir=$(dirname "$conf_target")
faults=0

fault() {
  echo "$1" | tee -a "$report" >&2
  faults=$((faults + 1))
}

for plugin; do
  # A link may lead to a folder that this container cannot see.
  [ -x "$bin_dir/$plugin" ] || [ -L "$bin_dir/$plugin" ] ||
    fault "the node lacks the CNI plugin $bin_dir/$plugin; install the reference CNI plugins there"
done

if [ ! -e "$bridge_sysctl" ]; then
  fault "the node lacks the kernel module br_netfilter; load it, and list it in /etc/modules-load.d"
elif [ "$(cat "$bridge_sysctl")" != 1 ]; then
  fault "the node has net.bridge.$(basename "$bridge_sysctl") off; set it to 1"
fi

# A runtime uses the first file by name.
first=$(for file in "$conf_target" "$conf_dir"/*.conf "$conf_dir"/*.conflist "$conf_dir"/*.json; do
  if [ -e "$file" ] || [ "$file" = "$conf_target" ]; then echo "$file"; fi
done | LC_ALL=C sort | head -n 1)
case $first in
  "$conf_target" | *multus*) ;;
  *) fault "the node has $first, which would be used instead of Flannel; remove it" ;;
esac

[ "$faults" = 0 ] || exit 1
cp "$conf_source" "$conf_target.new"
mv "$conf_target.new" "$conf_target"
