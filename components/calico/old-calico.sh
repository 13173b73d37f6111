#!/bin/sh
# Checks that Weft can take over from a unit's Calico, and makes sure that this node keeps its name in Calico.
# Usage: old-calico.sh UNIT PROC NAME_FILE keep|require OLD_CNI_FILE...
# With `require` the name must be $NODE_NAME, as the Kubernetes datastore needs.
set -eu
unit=$1 proc=$2 name_file=$3 rule=$4
shift 4

property() { systemctl show --property "$1" -- "$unit" | cut -d= -f2-; }

# The unit with its drop-ins and environment files, less their comments.
definition() {
  {
    systemctl cat -- "$unit"
    property EnvironmentFiles | sed 's/ (ignore_errors=.*//' | while read -r file; do cat "$file" 2>/dev/null || true; echo; done
  } | grep -v '^[[:space:]]*[#;]' || true
}

# What a running Felix was told is the truth, however the unit worked it out.
running_name() {
  grep -lsx -e calico -e calico-node -e calico-felix "$proc"/[0-9]*/comm | while read -r comm; do
    tr '\0' '\n' <"${comm%comm}environ" || true
  done 2>/dev/null | sed -n 's/^FELIX_FELIXHOSTNAME=\(..*\)/\1/p' | head -n 1
}

written_name() {
  definition | tr -d "\"'" | sed -n 's/^\(.*[ =]\)\{0,1\}\(CALICO_\)\{0,1\}NODENAME=\([[:alnum:]][[:alnum:]_.-]*\)\([[:space:]\\].*\)\{0,1\}$/\3/p' | tail -n 1
}

old=$(definition | grep -oE 'calico/node:v?[0-2]\.[[:alnum:].-]+' | head -n 1)
if [ -n "$old" ]; then
  echo "$unit runs $old. Calico 2.x cannot run on a supported Kubernetes, and its data needs a migration before"
  echo "Calico 3 can read it. Migrate it with calico-upgrade, and bring the unit to Calico 3 first"
  exit 1
fi

name=$(running_name)
[ -n "$name" ] || name=$(written_name)
[ -n "$name" ] || name=$(cat "$name_file" 2>/dev/null || true)
[ -n "$name" ] || name=$(cat "$@" 2>/dev/null | sed -n 's/.*"\(nodename\|hostname\)" *: *"\([^"]*\)".*/\2/p' | head -n 1)
[ -n "$name" ] || name=$(uname -n | tr '[:upper:]' '[:lower:]')

if [ "$rule" = require ] && [ "$name" != "$NODE_NAME" ]; then
  echo "$unit calls this node $name. With the Kubernetes datastore it is $NODE_NAME; does the unit use etcd?"
  exit 1
fi
if [ "$(cat "$name_file" 2>/dev/null || true)" != "$name" ]; then
  mkdir -p "$(dirname "$name_file")"
  printf %s "$name" >"$name_file.new"
  mv "$name_file.new" "$name_file"
fi
echo "$name"
