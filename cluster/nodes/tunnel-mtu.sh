#!/bin/sh
# Raises the MTU of tunnel devices that their agent would leave as they are until a reboot, and puts it back.
# None is lowered, since running pods keep their MTU. A device that refuses stays as it is, and the gate then says so.
# Usage: tunnel-mtu.sh raise|restore STORE MTU|auto DEVICE...
set -eu
verb=$1 store=$2 wanted=$3
shift 3
PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin
vxlan_headers=50

mtu_of() { ip -o link show dev "$1" 2>/dev/null | sed -n 's/.* mtu \([0-9]*\) .*/\1/p'; }

# Without a setting, a VXLAN device gets what the interface beneath it has room for.
automatic() {
  beneath=$(ip -o -d link show dev "$1" | sed -n 's/.* vxlan .* dev \([^ ]*\) .*/\1/p')
  if [ -n "$beneath" ]; then echo $(($(mtu_of "$beneath") - vxlan_headers)); else echo 0; fi
}

for device; do
  present=$(mtu_of "$device")
  [ -n "$present" ] || continue
  if [ "$verb" = restore ]; then
    [ ! -s "$store/$device" ] || ip link set dev "$device" mtu "$(cat "$store/$device")"
    continue
  fi
  if [ ! -s "$store/$device" ]; then
    mkdir -p "$store"
    echo "$present" >"$store/$device"
  fi
  if [ "$wanted" = auto ]; then mtu=$(automatic "$device"); else mtu=$wanted; fi
  [ "$mtu" -le "$present" ] || ip link set dev "$device" mtu "$mtu" || true
done
