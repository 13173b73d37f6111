#!/bin/bash
# Signs nodes' requests with etcd's CA, whose key never leaves this host.
# Usage: sign.sh CA_CERT CA_KEY DAYS
# Reads lines of `request NODE COMMON_NAME BASE64`. Prints `ca - BASE64`, and `certificate NODE BASE64` for each.
set -euo pipefail
ca=$1 key=$2 days=$3

fail() {
  echo "$(hostname): $*" >&2
  exit 1
}

command -v openssl >/dev/null || fail "it lacks openssl."
[[ -r $ca && -r $key ]] || fail "it lacks $ca or $key. Set weft:etcd.caCert and caKey to where etcd's CA is."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
printf '%s\n' basicConstraints=critical,CA:FALSE keyUsage=critical,digitalSignature extendedKeyUsage=clientAuth >"$work/uses"

echo "ca - $(openssl x509 -in "$ca" | base64 -w 0)"
while read -r word node name request || [[ $word ]]; do
  [[ $word == request ]] || continue
  base64 -d <<<"$request" >"$work/request"
  # A node must not choose who it is: where etcd and the cluster share a CA, it could ask to be an administrator.
  subject=$(openssl req -in "$work/request" -noout -subject -nameopt RFC2253)
  [[ ${subject// /} == "subject=CN=$name" ]] || fail "$node asks for another name than $name: $subject"
  openssl x509 -req -in "$work/request" -CA "$ca" -CAkey "$key" -set_serial "0x$(openssl rand -hex 16)" \
    -days "$days" -sha256 -extfile "$work/uses" -out "$work/certificate" 2>"$work/log" || fail "$(<"$work/log")"
  echo "certificate $node $(base64 -w 0 "$work/certificate")"
done
