#!/bin/sh
# Gives this node its client certificate for etcd.
# Usage: etcd-certificate.sh request FOLDER COMMON_NAME   makes a key, which stays here, and prints a signing request
#        etcd-certificate.sh install FOLDER GENERATION    installs $CA and $CERT, with $KEY or else that key
set -eu
verb=$1 folder=$2
pending=$folder/pending.key
command -v openssl >/dev/null || { echo "the node lacks openssl" && exit 1; }
umask 077
mkdir -p "$folder"

case $verb in
  request)
    openssl ecparam -name prime256v1 -genkey -noout -out "$pending"
    openssl req -new -key "$pending" -subj "/CN=$3"
    ;;
  install)
    new=$folder/new
    rm -rf "$new"
    mkdir "$new"
    printf '%s\n' "$CA" >"$new/ca.crt"
    printf '%s\n' "$CERT" >"$new/client.crt"
    if [ -n "${KEY:-}" ]; then printf '%s\n' "$KEY" >"$new/client.key"; else cp "$pending" "$new/client.key"; fi
    if [ "$(openssl x509 -in "$new/client.crt" -noout -pubkey)" != "$(openssl pkey -in "$new/client.key" -pubout)" ]; then
      echo "the certificate is not for this node's key"
      exit 1
    fi
    sync "$new"/*
    # A pod waits for the folder, so it must appear whole. One that is there may be mounted, and must stay.
    if [ -d "$folder/$3" ]; then mv -f "$new"/* "$folder/$3" && rmdir "$new"; else mv "$new" "$folder/$3"; fi
    ln -sfn "$3" "$folder/current"
    rm -f "$pending"
    for old in "$folder"/[0-9]*; do
      openssl x509 -in "$old/client.crt" -noout -checkend 0 >/dev/null || [ "$old" = "$folder/$3" ] || rm -rf "$old"
    done
    ;;
  *) exit 2 ;;
esac
