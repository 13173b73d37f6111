#!/bin/sh
# Keeps a copy of the files that an agent installs on its node, and puts them back. A file that was absent is removed.
# Usage: keep-files.sh save|restore STORE ROLLOUT_ID FILE...
set -eu
verb=$1 store=$2 id=$3
shift 3

present() { [ -e "$1" ] || [ -L "$1" ]; }

save() {
  # Only the first copy of a rollout shows the node as it was.
  if [ ! -d "$store/$id" ]; then
    rm -rf "$store"
    (umask 077 && mkdir -p "$store/$id")
  fi
  for file; do
    copy=$store/$id$file
    if present "$copy" || present "$copy.absent"; then continue; fi
    mkdir -p "$(dirname "$copy")"
    if present "$file"; then
      cp -a "$file" "$copy.part"
      mv "$copy.part" "$copy"
    else
      : >"$copy.absent"
    fi
  done
}

restore() {
  for file; do
    copy=$store/$id$file
    if present "$copy"; then
      # Renamed into place, because the runtime may be reading or running the file.
      rm -f "$file.part"
      mkdir -p "$(dirname "$file")"
      cp -a "$copy" "$file.part"
      mv -f "$file.part" "$file"
    elif present "$copy.absent"; then
      rm -f "$file"
    fi
  done
}

case $verb in
  save) save "$@" ;;
  restore) restore "$@" ;;
  *) exit 2 ;;
esac
