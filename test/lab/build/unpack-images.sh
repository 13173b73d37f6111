#!/bin/sh
# Unpacks an image archive into a containerd store, with the nodes' own containerd. Run it in namespaces of its own.
# Usage: unpack-images.sh DEBIAN_ROOT STORE <ARCHIVE
set -eu
root=$1
mount -t proc proc "$root/proc"
mount -t tmpfs tmpfs "$root/run"
mount -t tmpfs tmpfs "$root/tmp"
mount -t tmpfs tmpfs "$root/opt"
mount --bind /dev "$root/dev"
mkdir "$root/run/store"
mount --bind "$2" "$root/run/store"

chroot "$root" containerd --root /run/store --log-level error </dev/null &
daemon=$!
until [ -S "$root/run/containerd/containerd.sock" ]; do
  kill -0 "$daemon"
  sleep 0.1
done
chroot "$root" ctr --namespace k8s.io images import -
kill "$daemon"
wait "$daemon"
