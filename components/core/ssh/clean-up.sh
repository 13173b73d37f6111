#!/bin/bash
# Clears what the node's agents have left on it. Takes the lists path, link, routes, comment, chain, ipset and table.

# Deletes the chains whose names begin so, and the rules in other chains that jump to them.
clear_chains() {
  local tool undo
  for tool in {iptables,ip6tables}{,-legacy,-nft}; do
    undo=$("$tool-save" 2>/dev/null | awk -v own="$1" '
      /^\*/ { table = $0; rules = ""; chains = "" }
      /^:/ && index($1, ":" own) == 1 { rules = rules "-F " substr($1, 2) "\n"; chains = chains "-X " substr($1, 2) "\n" }
      /^-A/ && index($2, own) != 1 && ($(NF - 1) == "-j" || $(NF - 1) == "-g") && index($NF, own) == 1 {
        rules = rules "-D" substr($0, 3) "\n"
      }
      /^COMMIT/ && chains != "" { printf "%s\n%s%sCOMMIT\n", table, rules, chains }') || continue
    [[ -z $undo ]] || "$tool-restore" --wait --noflush <<<"$undo" || fail "could not remove the $1 chains from $tool."
  done
}

clear_commented_rules() {
  local tool undo
  for tool in {iptables,ip6tables}{,-legacy,-nft}; do
    undo=$("$tool-save" 2>/dev/null | awk -v own="--comment \"$1" '
      /^\*/ { table = $0; rules = "" }
      /^-A/ && index($0, own) { rules = rules "-D" substr($0, 3) "\n" }
      /^COMMIT/ && rules != "" { printf "%s\n%sCOMMIT\n", table, rules }') || continue
    [[ -z $undo ]] || "$tool-restore" --wait --noflush <<<"$undo" || fail "could not remove the $1 rules from $tool."
  done
}

# An agent may have mounted a file system in its folder, which goes, though what is on it stays.
clear_path() {
  local folder mount
  if [[ -d $1 && ! -L $1 ]]; then
    folder=$(readlink -f -- "$1")
    while read -r mount; do
      [[ $mount != "$folder"/* ]] || umount --lazy -- "$mount" || fail "could not unmount $mount."
    done < <(findmnt --raw --noheadings --output TARGET | sort -r)
  fi
  rm -rf --one-file-system -- "$1"
}

clear_traces() {
  local item family name
  while read -r item; do [[ ! $(ip link show dev "$item" 2>/dev/null) ]] || ip link delete dev "$item"; done < <(values link)
  while read -r item; do
    if [[ $item == *:* ]]; then ip -6 route flush root "$item"; else ip route flush root "$item"; fi
    ip address flush to "$item"
  done < <(values routes)
  while read -r item; do clear_chains "$item"; done < <(values chain)
  while read -r item; do clear_commented_rules "$item"; done < <(values comment)
  while read -r item; do
    for name in $(ipset list -name 2>/dev/null); do [[ $name != "$item"* ]] || ipset destroy "$name"; done
  done < <(values ipset)
  while read -r family name; do
    ! nft list table "$family" "$name" &>/dev/null || nft delete table "$family" "$name"
  done < <(values table)
  while read -r item; do clear_path "$item"; done < <(values path)
}
