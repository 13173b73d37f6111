#!/bin/sh
# Copies the node's credentials for etcd. A hard link would not cross file systems, nor follow a renewal.
# Usage: install-certificates.sh REPORT FOLDER CA CERT KEY
set -eu
report=$1 folder=$2
shift 2
umask 077

for file; do
  [ -s "$file" ] || { echo "the node lacks $file, which Canal needs for etcd" | tee "$report" >&2 && exit 1; }
done
cp "$1" "$folder/.ca_cert.crt"
cp "$2" "$folder/.cert.crt"
cp "$3" "$folder/.key.pem"
for name in ca_cert.crt cert.crt key.pem; do mv -f "$folder/.$name" "$folder/$name"; done

# A folder that holds other files too keeps its permissions.
set -- "$folder"/*
[ $# -gt 3 ] || chmod 750 "$folder"
