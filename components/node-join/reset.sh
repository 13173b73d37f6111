#!/bin/bash
# Undoes this machine's join, and clears what its agents have left. Others' static pods and certificates stay.
# Takes store; balancer, the manifest of Weft's own; cri-socket; machine-id, which its Node reports; and alive, if that
# Node's kubelet still runs somewhere.
# shellcheck source-path=SCRIPTDIR
source machine.sh
source kubelet.sh
source boot.sh
source ../core/ssh/clean-up.sh

store=$(values store)
# kubeadm empties the folder of manifests. Those that are set aside here outlive a run that is killed.
aside=$store/manifests-during-reset

put_back() {
  [[ -d $aside ]] || return 0
  mkdir -p "$kube/manifests"
  cp -a "$aside/." "$kube/manifests"
  rm -rf "$aside"
}

refuse_strangers
machine_id=$(values machine-id)
if [[ ! -e $kube/kubelet.conf ]] && ! is_marked && [[ -z $machine_id || $(cat "$etc/machine-id" 2>/dev/null) != "$machine_id" ]]; then
  [[ -z $(values alive) ]] || fail "this is not the machine on which that Node's kubelet runs. Check its address."
  say "it has nothing of this cluster"
  exit
fi
command -v kubeadm >/dev/null || fail "it lacks kubeadm. Set weft:join.binDir if it is elsewhere."

echo "$node" >"$mark"
systemctl stop kubelet 9<&-
rm -f "$kube/$(values balancer)"
trap 'put_back; rm -rf "$work"' EXIT
mkdir -p "$aside" "$kube/manifests" "$work/no-certificates"
cp -a "$kube/manifests/." "$aside"

say "running kubeadm reset"
socket=$(values cri-socket)
# kubeadm would also empty the folder of certificates, and the data of an etcd that runs here.
run_kubeadm false reset --force --cert-dir "$work/no-certificates" --skip-phases remove-etcd-member ${socket:+--cri-socket "$socket"} ||
  fail "kubeadm reset failed:" "$(report)"
put_back

clear_traces
withdraw_flags
undo_boot_changes
[[ ! -L $kube/node-kubeconfig.yaml ]] || rm "$kube/node-kubeconfig.yaml"
rm -rf "$ca" "$cluster_ca" "$etc/tmpfiles.d/weft-join.conf" "$store"/{etcd,files,kubelet.conf.before}
rm "$mark"
say "reset"
