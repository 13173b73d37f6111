#!/bin/bash
# What join.sh and reset.sh share: their arguments, the lock, and telling whose machine this is.
# Arguments are NAME=VALUE, and a list repeats its name. Both take node, etc, cert-dir, cluster-cert-dir, bin-dir,
# timeout, and one `ca` for each certificate of the cluster's CA: the SHA-256 of its base64 text. An error ends
# with afterword.
# shellcheck disable=SC2034
set -euo pipefail
source ../core/ssh/arguments.sh

node=$(values node) etc=$(values etc) bin_dir=$(values bin-dir)
export PATH="${bin_dir:+$bin_dir:}$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin"
kube=$etc/kubernetes
ca=$(values cert-dir)/ca.crt
# Where the kubelet's config, which is the cluster's, expects it.
cluster_ca=$(values cluster-cert-dir)/ca.crt
# Holds the node's name from the start of its join to the end of its reset, even if nothing else shows whose it is.
mark=$kube/weft-node-name

# The connection may drop at any time; the work still has to finish or be undone.
trap '' HUP PIPE
say() { echo "$*" || true; }
# The program repeats these lines as Pulumi's warnings, since other output only flashes by.
warn() { say "warning: $*"; }
fail() {
  { echo "$node: $*" && values afterword; } >&2 || true
  exit 1
}

mkdir -p "$kube"
exec 9<"$kube"
flock -w "$(values timeout)" 9 || fail "another run is still working here."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Usage: run_kubeadm IS_HOPELESS ARGUMENT... That command is run each second, and kubeadm is stopped if it succeeds.
# kubeadm's output goes to a log, and it runs without the lock, which a process that it starts would keep.
run_kubeadm() {
  local status=0 start=$SECONDS pid
  # A read from this pipe returns as soon as kubeadm has ended.
  [[ -p $work/running ]] || mkfifo "$work/running"
  timeout --foreground -k 10 "$(values timeout)" kubeadm "${@:2}" >"$work/log" 2>&1 </dev/null 8>"$work/running" 9<&- &
  pid=$!
  while read -r -t 1 || (($? > 128)) && kill -0 $pid 2>/dev/null; do
    ! "$1" </dev/null || { kill $pid 2>/dev/null || true; }
  done <"$work/running"
  wait $pid || status=$?
  if ((status == 137 && SECONDS - start < $(values timeout))); then
    echo "Something killed it. Did the host run out of memory?"
  elif ((status == 124 || status == 137)); then
    echo "It did not finish in $(values timeout) s."
  fi >>"$work/log"
  return $status
}

# kubeadm's output, without the token's secret half. No token may read cluster-info, so that warning would mislead.
kubeadm_log() { sed -E '/Could not access the cluster-info/d; s/\b([a-z0-9]{6})\.[a-z0-9]{16}\b/\1.[secret]/g' "$work/log"; }

report() { printf '\n%s' "$(kubeadm_log | tail -n 20)"; }

# A file that a kubeconfig holds or names.
from_kubeconfig() {
  local value
  value=$(sed -n "s/^[ -]*$2-data: *//p" "$1" 2>/dev/null | head -n 1)
  if [[ $value ]]; then
    base64 -d <<<"$value"
  else
    cat "$(sed -n "s/^[ -]*$2: *//p" "$1" 2>/dev/null | tr -d "\"'" | head -n 1)"
  fi 2>/dev/null || true
}

# The base64 text of each certificate, one to a line.
certificates() { tr -d ' \r\n' | grep -oE 'BEGINCERTIFICATE-----[^-]+-----END' | cut -d- -f6 || true; }

# Prints ours, theirs or nothing.
owner_of() {
  local text owner=
  for text in $(certificates); do
    [[ $(values ca) != *"$(printf %s "$text" | sha256sum | cut -d' ' -f1)"* ]] || { echo ours && return; }
    owner=theirs
  done
  echo "$owner"
}

# The name in the kubelet's certificate, which follows the byte that gives its length.
has_certificate_for() {
  local name=system:node:$1 wanted
  wanted=$(printf ' %02x' "${#name}" && printf %s "$name" | od -An -v -tx1 | tr -d '\n')
  [[ $(own_certificate | base64 -d | od -An -v -tx1 | tr -d '\n') == *"$wanted"* ]]
}

own_certificate() { from_kubeconfig "$kube/kubelet.conf" client-certificate | certificates | sed -n 1p; }

# The kubelet writes its kubeconfig before it has been given the certificate that this names.
has_credentials() { [[ $(own_certificate) ]]; }

is_marked() { [[ -f $mark && $(<"$mark") == "$node" ]]; }

refuse_strangers() {
  local owner
  [[ ! -e $kube/manifests/kube-apiserver.yaml ]] || fail "it is a control plane, and was left as it is."
  for owner in "$(from_kubeconfig "$kube/kubelet.conf" certificate-authority | owner_of)" \
    "$(from_kubeconfig "$kube/bootstrap-kubelet.conf" certificate-authority | owner_of)" \
    "$(cat "$ca" "$cluster_ca" 2>/dev/null | owner_of)"; do
    [[ -z $owner ]] || break
  done
  if [[ $owner == theirs ]] || { [[ -z $owner && -e $kube/kubelet.conf ]] && ! is_marked; }; then
    fail "it belongs to another cluster, and was left as it is. To move it, run 'kubeadm reset' there."
  fi
  if has_credentials; then
    has_certificate_for "$node"
  else
    [[ ! -e $kube/kubelet.conf || -e $kube/bootstrap-kubelet.conf ]] || is_marked
  fi || fail "it has joined this cluster under another name, and was left as it is. Check its address, or set nodeName."
}
