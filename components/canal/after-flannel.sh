#!/bin/sh
# Starts a program once flanneld has written its file, or after a while without it.
# Usage: after-flannel.sh FILE SECONDS PROGRAM...
file=$1 left=$2
shift 2
while [ ! -s "$file" ] && [ "$left" -gt 0 ]; do
  sleep 1
  left=$((left - 1))
done
exec "$@"
