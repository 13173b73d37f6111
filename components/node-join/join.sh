#!/bin/bash
# Joins this machine to a cluster. It is safe to run again, and leaves a machine that it did not join as it is.
# Usage: join.sh NODE_NAME CA_SHA256 ETC_DIR BIN_DIR [executable=PATH | module=NAME:PROOF]...
# Standard input is the JoinConfiguration, which holds the token.
set -euo pipefail
node=$1 ca_sha256=$2 etc=$3 bin_dir=$4
shift 4
export PATH="${bin_dir:+$bin_dir:}$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin"

kube=$etc/kubernetes
ca=$kube/pki/ca.crt
# Holds the node's name from before the join starts, which tells this script's leftovers from anyone else's files.
mark=$kube/weft-node-name

# The connection may drop at any time; the work still has to finish or be undone.
trap '' HUP PIPE
say() { echo "$*" || true; }
fail() {
  echo "$node: $*" >&2 || true
  exit 1
}

is_our_ca() { [[ -f $ca && $(sha256sum <"$ca") == "$ca_sha256 "* ]]; }
is_our_attempt() { [[ -f $mark && $(<"$mark") == "$node" ]] && { [[ ! -e $ca ]] || is_our_ca; }; }

# What a failed `kubeadm join` leaves, and then refuses to run over. `kubeadm reset` would take static pods too.
clear_attempt() {
  systemctl stop kubelet || true
  rm -f "$ca" "$kube/bootstrap-kubelet.conf" "$mark"
}

supply_needs() {
  local need name lacks=()
  command -v kubeadm >/dev/null || lacks+=("kubeadm (set weft:join.binDir if it is elsewhere)")
  for need; do
    case $need in
      executable=*) [[ -x ${need#*=} ]] || lacks+=("${need#*=}") ;;
      module=*)
        name=${need#*=} name=${name%%:*}
        [[ -e ${need#*:} ]] || modprobe "$name" || lacks+=("the kernel module $name")
        ;;
    esac
  done
  ((${#lacks[@]} == 0)) || fail "not joined, because it lacks:$(printf '\n  %s' "${lacks[@]}")"

  for need; do
    [[ $need == module=* ]] || continue
    name=${need#*=} name=${name%%:*}
    mkdir -p "$etc/modules-load.d"
    echo "$name" >"$etc/modules-load.d/weft-$name.conf"
  done
}

mkdir -p "$kube"
exec 9<"$kube"
flock -w 60 9 || fail "another join is still running here."

if [[ -e $kube/kubelet.conf ]]; then
  is_our_ca || fail "it belongs to another cluster, and was left as it is. To move it, run 'kubeadm reset' there."
  is_our_attempt || fail "it has joined this cluster before, and was left as it is. If its Node has another name," \
    "set nodeName; if its Node was deleted, restart its kubelet."
  say "already joined; restarting the kubelet so that it registers"
  systemctl restart kubelet 9<&-
  exit
elif is_our_attempt; then
  clear_attempt
elif [[ -e $kube/bootstrap-kubelet.conf || -e $ca ]]; then
  fail "someone else has begun to join it, and it was left as it is. To start over, run 'kubeadm reset' there."
fi

supply_needs "$@"

work=$(mktemp -d)
finish() {
  # Once the kubelet has its credentials its Node may exist, and taking them away would strand that.
  [[ -e $kube/kubelet.conf ]] || clear_attempt
  rm -rf "$work"
}
trap finish EXIT
trap 'fail "kubeadm join did not finish in time:" "$(report)"' TERM

# kubeadm's last lines, without the token's secret half.
report() { printf '\n%s' "$(sed -E 's/\b([a-z0-9]{6})\.[a-z0-9]{16}\b/\1.[secret]/g' "$work/log" | tail -n 20)"; }

cat >"$work/join.yaml"
echo "$node" >"$mark"
say "running kubeadm join"
kubeadm join --config "$work/join.yaml" >"$work/log" 2>&1 9<&- || fail "kubeadm join failed:" "$(report)"
say "joined"
