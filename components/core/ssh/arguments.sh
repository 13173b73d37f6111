#!/bin/bash
# A script's arguments are NAME=VALUE, and a list repeats its name. `values NAME` prints each on a line.
words=("$@")
values() {
  local word
  for word in "${words[@]}"; do [[ $word != "$1="* ]] || printf '%s\n' "${word#"$1="}"; done
}
