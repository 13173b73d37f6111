#!/bin/sh
# Gives files names under which a container runtime does not read them.
# Usage: retire-files.sh SUFFIX FILE...
set -eu
suffix=$1
shift
for file; do
  if [ -e "$file" ] || [ -L "$file" ]; then mv -f "$file" "$file$suffix"; fi
done
