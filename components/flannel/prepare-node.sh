#!/bin/sh
# Checks that the node has what Flannel needs, and only then installs its CNI configuration, which makes the node Ready.
# Usage: prepare-node.sh REPORT API_ATTEMPTS BRIDGE_SYSCTL BIN_DIR CONF_SOURCE CONF_TARGET PLUGIN...
set -eu
report=$1 api_attempts=$2 bridge_sysctl=$3 bin_dir=$4 conf_source=$5 conf_target=$6
shift 6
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

# A flanneld that dials the API's Service before kube-proxy has written its rules hangs for 30 s, and exits.
# If the API stays away, flanneld is the one to say so.
while [ "$api_attempts" -gt 0 ]; do
  timeout 1 nc "${KUBERNETES_SERVICE_HOST-}" "${KUBERNETES_SERVICE_PORT-}" </dev/null >/dev/null 2>&1 && break
  api_attempts=$((api_attempts - 1))
  sleep 0.2
done

cp "$conf_source" "$conf_target.new"
mv "$conf_target.new" "$conf_target"
