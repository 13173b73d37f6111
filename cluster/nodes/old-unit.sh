#!/bin/sh
# Stops a systemd unit so that nothing starts it again, not even a reboot; or undoes that. Prints what it found.
# Usage: old-unit.sh inspect|stop|rename|start STORE UNIT UNIT_DIR
set -eu
verb=$1 store=$2 unit=$3
guard=$4/$unit.d/weft-handover.conf
# How the unit was, from before the first change to it until it is that way again.
before=$store/$unit.before
# The path that the unit's file had, while it is renamed.
renamed=$store/$unit.renamed

property() { systemctl show --property "$1" -- "$unit" | cut -d= -f2-; }
backup_of() { echo "${1%.service}-legacy.service.bak"; }

command -v systemctl >/dev/null || { echo absent && exit; }
if [ "$verb" = start ] && [ -e "$renamed" ]; then
  file=$(cat "$renamed")
  [ -e "$file" ] || mv "$(backup_of "$file")" "$file"
  systemctl daemon-reload
  rm "$renamed"
fi
state=$(systemctl show --property LoadState -- "$unit")
[ "$state" != LoadState=not-found ] || { echo absent && exit; }

case $verb in
  inspect)
    for dependent in $(property RequiredBy) $(property BoundBy) $(property ConsistsOf); do
      if systemctl is-active --quiet -- "$dependent"; then
        echo "stopping $unit would stop $dependent too; remove that dependency first"
        exit 1
      fi
    done
    echo present
    ;;
  stop)
    mkdir -p "$store" "$(dirname "$guard")"
    if [ ! -e "$before" ]; then
      printf '%s\n' "$(property UnitFileState)" "$(property ActiveState)" >"$before.part"
      mv "$before.part" "$before"
    fi
    # Disabling is not enough, since another unit may want this one. Masking fails on a unit that lives in /etc.
    printf '[Unit]\nConditionPathExists=!%s\n' "$guard" >"$guard"
    if grep -qx enabled "$before"; then systemctl disable --quiet --no-reload -- "$unit"; fi
    sync "$before" "$guard" "$(dirname "$guard")"
    systemctl daemon-reload
    systemctl stop -- "$unit"
    echo stopped
    ;;
  rename)
    file=$(property FragmentPath)
    # On a read-only /usr the guard must do.
    if [ -f "$file" ] && [ -w "$(dirname "$file")" ]; then
      echo "$file" >"$renamed"
      sync "$renamed"
      mv -f "$file" "$(backup_of "$file")"
    fi
    systemctl daemon-reload
    systemctl reset-failed -- "$unit" 2>/dev/null || true
    echo renamed
    ;;
  start)
    [ -e "$before" ] || { echo untouched && exit; }
    rm -f "$guard"
    rmdir "$(dirname "$guard")" 2>/dev/null || true
    if grep -qx enabled "$before"; then systemctl enable --quiet --no-reload -- "$unit"; fi
    systemctl daemon-reload
    if grep -qxE 'active|activating|reloading' "$before"; then systemctl start -- "$unit"; fi
    rm "$before"
    echo started
    ;;
  *) exit 2 ;;
esac
