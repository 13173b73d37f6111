#!/bin/bash
# Stops the pods that are on a plugin's network, and clears what the plugin has left on this node. Safe to repeat.
# Takes the lists of clean-up.sh; proc; pod-logs; patience, in seconds; `check`, with which it changes nothing;
# and `keep-pods`, for a node whose pods are on another plugin.
set -euo pipefail
export PATH="$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin"
# A job brings no files, so arguments.sh and clean-up.sh come as text.
eval "$SOURCES"
proc=$(values proc) pod_logs=$(values pod-logs)

fail() {
  echo "$*"
  exit 1
}

for program in ip nsenter awk findmnt; do command -v "$program" >/dev/null || fail "the node lacks $program"; done
host_net=$(readlink "$proc/1/ns/net") || fail "the host's processes cannot be seen"
[[ -z $(values check) ]] || exit 0

# Prints the start, the id and the pod of each process that is this kubelet's and off the host's network.
pod_processes() {
  local net stat fields pid uid folder
  while read -r pid uid; do
    net=$(readlink "$proc/$pid/ns/net") || continue
    { read -r stat <"$proc/$pid/stat"; } 2>/dev/null || continue
    [[ $net != "$host_net" ]] || continue
    read -ra fields <<<"${stat##*) }"
    for folder in "$pod_logs"/*_"${uid//_/-}"; do [[ ! -d $folder ]] || echo "${fields[19]} $pid ${folder##*/}"; done
  done < <(grep -sHoE -m 1 'pod[0-9a-f_-]{32,36}' "$proc"/[0-9]*/cgroup | sed -E 's|.*/([0-9]+)/cgroup:pod|\1 |' | sort -u)
}

oldest_of_each_pod() { pod_processes | sort -k 1,1n -k 2,2n | awk '!seen[$3]++ { print $2, $3 }'; }

# A sandbox may run any image. Unlike a container, it has none of the kubelet's files for its pod mounted.
is_sandbox() {
  local mounts
  mounts=$(cat "$proc/$1/mountinfo" 2>/dev/null) && [[ -n $mounts && $mounts != *"/${2##*_}/"* ]]
}

# A pod that is not stopped would run on under the next plugin with a dead network, and with no configuration a runtime
# cannot take a network down. The configuration written here takes networks down, host ports too, and sets none up.
close_network() {
  local name plugin='{"type": "loopback"}' rest
  name=$(grep -oE '"name": *"[A-Za-z0-9_.-]+"' "$1" | sed -n 1p) || name='"name": "weft"'
  ! grep -q '"portmap"' "$1" || plugin='{"type": "portmap", "capabilities": {"portMappings": true}}'
  if [[ $1 == *.conflist ]]; then rest="\"plugins\": [$plugin]"; else rest='"type": "loopback"'; fi
  echo "{\"cniVersion\": \"0.3.1\", $name, $rest}" >"$1.new"
  mv -f "$1.new" "$1"
}

pod_names() { awk 'NR <= 8 { split($2, part, "_"); printf " %s/%s", part[1], part[2] }'; }
has_link() { ip -o link show | awk -F: -v wanted=" $* " 'index(wanted, " " $1 " ") { found = 1 } END { exit !found }'; }

# A kubelet whose pod has lost its sandbox stops the containers in their grace period, and then has the network taken down.
stop_pods() {
  local deadline=$((SECONDS + $(values patience))) running pid pod peers=''
  while running=$(oldest_of_each_pod) && [[ -n $running ]]; do
    ((SECONDS < deadline)) || fail "these pods have not stopped in $(values patience) s:$(pod_names <<<"$running")"
    while read -r pid pod; do
      if [[ " $stopped " != *" $pod "* ]]; then
        stopped+=" $pod"
        peers+=" $(nsenter -t "$pid" -n ip -o link show dev eth0 2>/dev/null | sed -nE 's/^[0-9]+: eth0@if([0-9]+):.*/\1/p')" || true
        # CRI-O keeps no process for a sandbox.
        [[ ! -S $proc/1/root/run/crio/crio.sock ]] ||
          crictl pods --quiet --label "io.kubernetes.pod.uid=${pod##*_}" | xargs -r crictl stopp >/dev/null
      fi
      ! is_sandbox "$pid" "$pod" || kill -KILL "$pid" 2>/dev/null || true
    done <<<"$running"
    sleep 1
  done
  # The host's ends of their links go last.
  for _ in {1..20}; do
    has_link "$peers" || break
    sleep 0.5
  done
}

stopped='' closed=''
while read -r file; do
  if [[ -z $(values keep-pods) && -f $file && $file =~ \.conf(list)?$ ]]; then
    close_network "$file"
    closed=yes
  fi
done < <(values path)
if [[ -n $closed ]]; then
  # The runtime reads the folder again when it changes; Docker's shim, every 5 s.
  if [[ -S $proc/1/root/run/docker.sock ]]; then sleep 6; else sleep 1; fi
  stop_pods
fi
clear_traces

said="cleaned; pods stopped: $(wc -w <<<"$stopped")"
for need in chain:iptables-save ipset:ipset table:nft tc-filter:tc; do
  [[ -z $(values "${need%:*}") ]] || command -v "${need#*:}" >/dev/null ||
    said+="; with no ${need#*:} there, any ${need%:*}s stay until a reboot"
done
echo "$said"
