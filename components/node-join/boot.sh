#!/bin/bash
# What a node needs to come back after a reboot, which kubeadm leaves to whoever prepared the machine. Follows kubelet.sh.
# Takes proc, cri-socket, and the lists module (NAME:PROOF) and link.
# shellcheck disable=SC2154

proc=$(values proc)
# It sorts after the files with which hardened images turn forwarding off.
sysctl_file=$etc/sysctl.d/zz-weft.conf
network_manager_file=$etc/NetworkManager/conf.d/weft.conf
# Tells a reset that the mask on swap.target is Weft's.
swap_mark=$kube/weft-masked-swap

# What pods' traffic needs, and then what a kubelet with protectKernelDefaults demands and any other sets.
node_sysctls=(
  net.ipv4.ip_forward=1 net.ipv6.conf.{all,default}.forwarding=1 net.bridge.bridge-nf-call-ip{,6}tables=1
  vm.overcommit_memory=1 kernel.panic=10 kernel.panic_on_oops=1
  kernel.keys.root_maxkeys=1000000 kernel.keys.root_maxbytes=25000000
)

is_active() { systemctl is-active --quiet "$1"; }
boot_state() { systemctl is-enabled "$1" 2>/dev/null || true; }

enable_unit() {
  case $(boot_state "$1") in
    disabled | enabled-runtime | linked) systemctl enable --quiet "$1" || fail "could not enable $1." ;;
    static) systemctl add-wants --quiet multi-user.target "$1" || fail "could not enable $1." ;;
    *) return 0 ;;
  esac
  say "enabled $1, which would not have started at boot"
}

runtime_units() {
  case $(values cri-socket) in
    *containerd*) echo containerd.service ;;
    *crio*) echo crio.service ;;
    *) echo containerd.service crio.service && ! is_active cri-docker.service || echo cri-docker.{socket,service} docker.service ;;
  esac
}

keep_modules() {
  local name
  for name in $(values module | cut -d: -f1) $([[ ! -d $proc/sys/net/bridge ]] || echo br_netfilter); do
    mkdir -p "$etc/modules-load.d"
    echo "$name" >"$etc/modules-load.d/weft-$name.conf"
  done
}

# Sets nothing: only a value that the machine has now is kept.
keep_sysctls() {
  local setting name
  mkdir -p "$(dirname "$sysctl_file")"
  for setting in "${node_sysctls[@]}"; do
    name=${setting%=*}
    [[ $(cat "$proc/sys/${name//.//}" 2>/dev/null) != "${setting#*=}" ]] || echo "$setting"
  done >"$sysctl_file"
}

# NetworkManager takes routes and addresses off the devices that it manages.
keep_network_manager_off() {
  local devices
  devices=$(values link | sed 's/^/interface-name:/' | paste -sd,)
  if [[ -z $devices ]] || ! is_active NetworkManager.service; then return 0; fi
  mkdir -p "$(dirname "$network_manager_file")"
  printf '%s\n' '[device-weft]' "match-device=$devices" managed=0 >"$network_manager_file"
  systemctl reload NetworkManager.service || warn "NetworkManager has not read $network_manager_file. Reload it."
}

warn_of_firewalld() {
  local state="is stopped, and starts at the next boot"
  if is_active firewalld.service; then state=runs; elif [[ $(boot_state firewalld.service) != enabled ]]; then return 0; fi
  warn "firewalld $state. Its default zone stops pods' traffic and the kubelet's port. Disable it, or let the cluster's nodes and pods through."
}

prepare_for_boot() {
  local unit
  enable_unit kubelet.service
  for unit in $(runtime_units); do ! is_active "$unit" || enable_unit "$unit"; done
  keep_modules
  keep_sysctls
  keep_network_manager_off
  warn_of_firewalld
}

has_swap_at_boot() {
  awk '$1 !~ /^#/ && $3 == "swap" && $4 !~ /noauto/ { found = 1 } END { exit !found }' "$etc/fstab" 2>/dev/null ||
    [[ $(systemctl show swap.target --property Requires,Wants) == *.swap* ]]
}

# `swapoff -a` lasts until the next boot. This needs the kubelet's config, which a join may have to fetch first.
keep_swap_off() {
  if ! has_swap_at_boot || ! refuses_swap || [[ $(boot_state swap.target) == masked ]]; then return 0; fi
  touch "$swap_mark"
  systemctl mask --quiet swap.target
  warn "the next boot would have turned swap on, with which this kubelet does not start. swap.target is now masked."
}

# The units stay enabled, as their packages leave them.
undo_boot_changes() {
  rm -f "$etc"/modules-load.d/weft-*.conf "$sysctl_file" "$network_manager_file"
  [[ ! -e $swap_mark ]] || { systemctl unmask --quiet swap.target && rm "$swap_mark"; }
}
