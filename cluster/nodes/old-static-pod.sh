#!/bin/sh
# Takes a static pod's manifest away from the kubelet, or gives it back. Prints what it found.
# Usage: old-static-pod.sh inspect|stop|start STORE MANIFEST
set -eu
verb=$1 manifest=$3
kept=$2/$(basename "$manifest")

case $verb in
  inspect)
    if [ -e "$manifest" ] || [ -e "$kept" ]; then echo present; else echo absent; fi
    ;;
  stop)
    [ -e "$manifest" ] || { echo absent && exit; }
    mkdir -p "$2"
    mv -f "$manifest" "$kept"
    sync "$2" "$(dirname "$manifest")"
    echo stopped
    ;;
  start)
    [ -e "$kept" ] || { echo untouched && exit; }
    # The kubelet ignores a hidden file, and so never reads half of one.
    hidden=$(dirname "$manifest")/.weft-handover
    cp -a "$kept" "$hidden"
    mv "$hidden" "$manifest"
    rm "$kept"
    echo started
    ;;
  *) exit 2 ;;
esac
