#!/bin/bash
# Chooses the CNI configuration that a node's runtime uses, which is the first file by name. The old plugin's is in
# CONF_DIR, and the new one's in STAGED_DIR. A link in CONF_DIR overrules the old one. Every verb is safe to repeat.
# Usage: switch-cni.sh CONF_DIR STAGED_DIR VERB [SIDE]
set -euo pipefail
shopt -s nullglob
export LC_ALL=C PATH="$PATH:/usr/local/sbin:/usr/sbin:/sbin"
conf_dir=$1 staged_dir=$2 verb=$3 side=${4-}
# An agent's check for files that sort before its own does not see a link that leads out of its container.
link=$conf_dir/00-0-weft-migration.conflist
closed=$staged_dir.closed

fail() {
  echo "$*"
  exit 1
}

files_in() {
  local file
  for file in "$1"/*.{conf,conflist,json}; do [[ $file == "$link" ]] || echo "$file"; done | sort
}

first_in() {
  local file
  file=$(files_in "$1" | sed -n 1p)
  [[ $file ]] || fail "$1 has no CNI configuration"
  [[ ${file##*/} != *multus* ]] || fail "the node has $file, and Weft cannot switch a node that has Multus"
  grep -qE '"plugins" *: *\[' "$file" || fail "$file is no list of CNI plugins, which Weft needs to switch the node"
  first=$file
}

current_side() {
  case $(readlink "$link" || true) in
    '') echo from ;;
    "$closed") echo closed ;;
    *) echo to ;;
  esac
}

# A runtime reads the folder again when a file there is renamed or removed; Docker's shim, every 5 s.
let_runtime_notice() { if [[ -S /run/cri-dockerd.sock ]]; then sleep 6; else sleep 1; fi; }

point_at() {
  ln -sfn "$1" "$link.new"
  mv -fT "$link.new" "$link"
}

case $verb in
  check)
    command -v nft >/dev/null || fail "the node lacks nft; install the package nftables"
    first_in "$conf_dir"
    ;;
  show)
    if [[ $side == to ]]; then first_in "$staged_dir"; else first_in "$conf_dir"; fi
    current_side
    ;;
  # A runtime takes a pod down with the file of the day, and not with the one that set it up. This file takes pods down
  # as before, and sets none up, because portmap fails as the first plugin.
  close)
    case $(current_side) in
      closed) exit 0 ;;
      from) first_in "$conf_dir" ;;
      to) first_in "$staged_dir" ;;
    esac
    sed -E '0,/"plugins" *: *\[/s//&{"type": "portmap"},/' "$first" >"$closed"
    point_at "$closed"
    let_runtime_notice
    ;;
  open)
    if [[ $side == to ]]; then
      first_in "$staged_dir"
      point_at "$first"
    else
      rm -f "$link"
    fi
    let_runtime_notice
    rm -f "$closed"
    ;;
  # The new plugin's file takes its usual place, where nothing that the link has overruled may sort before it.
  finish)
    [[ -L $link ]] || exit 0
    first_in "$staged_dir"
    own=$conf_dir/${first##*/}
    [[ -e $own ]] || { cp "$first" "$own.new" && mv -f "$own.new" "$own"; }
    while read -r file; do [[ ! $file < $own ]] || mv -f "$file" "$file.retired"; done < <(files_in "$conf_dir")
    rm -f "$link"
    ;;
esac
