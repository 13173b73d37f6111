#!/bin/sh
# Sends traffic from a probe pod. Each line of input is a request, `ID VERB ARGUMENT...`, and they run side by side.
# Each gets one line in reply: `ID ok ANSWER` or `ID failed`. The script needs only what every build of BusyBox has.
# Usage: probe.sh FOLDER
#
# shellcheck disable=SC2317,SC2329 # The verbs are called by name.
set -u
cd "$1" || exit 1
limit=3
payload=$(head -c 49152 /dev/urandom | base64 | tr -d '\n')

fetch() { timeout "$limit" wget -q -Y off -O - "$@"; }

# Waits up to a second for a command to succeed.
soon() {
  tries=100
  until "$@"; do
    [ $((tries -= 1)) -gt 0 ] || return 1
    sleep 0.01
  done
}

# ENDPOINT COUNT: over that many connections, prints the server's name, its port, and the source address that it saw.
do_who() {
  url=http://$1/cgi-bin/who count=${2:-1}
  set --
  while [ $# -lt "$count" ]; do set -- "$@" "$url"; done
  fetch "$@"
}

# ENDPOINT: exchanges 64 kB each way.
do_echo() { [ "$(fetch --post-data "$payload" "http://$1/cgi-bin/echo")" = "$payload" ]; }

# ADDRESS PORT
do_connect() { timeout "$limit" nc "$1" "$2" </dev/null >/dev/null; }

# ADDRESS RESOLV_CONF: the API's name must resolve to that address.
do_resolve() {
  # The kubelet lists NAMESPACE.svc.DOMAIN first, then svc.DOMAIN, and the host's own domains last.
  domain=$(awk '$1 == "search" { print $3 }' "$2")
  timeout "$limit" nslookup "kubernetes.default.$domain" | awk '{ print $NF }' | grep -qxF "$1"
}

# ADDRESS: prints the device that leads there, and its MTU.
do_route() {
  device=$(ip route get "$1" | sed -n 's/.* dev \([^ ]*\).*/\1/p')
  read -r mtu <"/sys/class/net/$device/mtu" && echo "$device $mtu"
}

# RANGE: prints one of the host's own addresses in that range.
do_address() { ip -o address show to "$1" | awk '{ sub("/.*", "", $4); print $4; exit }' | grep .; }

# PORT TABLE: prints the IPVS scheduler of a virtual server with that port, if the host has one.
do_scheduler() { awk -v port="$(printf ':%04X$' "$1")" '$1 == "TCP" && $2 ~ port { print $3; exit }' "$2"; }

# Prints the kernel's counts of datagrams to closed ports, of fragments received, of packets that it has
# fragmented, and of datagrams sent.
do_count() {
  cat /proc/net/snmp /proc/net/snmp6 | awk '
    NF == 2 { sub(/6/, ":", $1); sum[$1] += $2; next }
    $2 ~ /^[A-Z]/ { split($0, names); next }
    { for (i = 2; i <= NF; i++) sum[$1 names[i]] += $i }
    END { print sum["Udp:NoPorts"] + 0, sum["Ip:ReasmReqds"] + 0, sum["Ip:FragOKs"] + 0, sum["Udp:OutDatagrams"] + 0 }'
}

has_sent() {
  now=$(do_count)
  [ "${now##* }" != "${1##* }" ]
}

# ADDRESS PORT BYTES: sends a datagram with that much data. The kernel forbids fragmenting one that fits its route.
# Not every BusyBox has `nc -u`, so the datagram is a TFTP request: a file's name and 31 bytes more.
do_send() {
  before=$(do_count)
  tftp -g -b 65000 -l - -r "$(printf "%0$(($3 - 31))d" 0)" "$1" "$2" >/dev/null &
  soon has_sent "$before"
  kill $!
}

# ADDRESS PORT: opens a connection that outlives this script, in place of an earlier one.
do_hold() {
  [ ! -s holder ] || kill "$(cat holder)"
  rm -f sent echoed
  mkfifo sent
  exec 3<>sent
  nc "$1" "$2" <&3 >echoed &
  echo $! >holder
  printf 'POST /cgi-bin/echo HTTP/1.0\r\nContent-Length: 1000000000\r\n\r\n' >&3
  # If the first SYN was rejected and the second got through, the socket keeps an error, and nc hangs after one line.
  do_held first && do_held second
}

# TAG: the held connection must echo a line.
do_held() {
  line="line $$ $id $1."
  echo "$line" 1<>sent
  soon grep -qF "$line" echoed
}

while read -r id verb first second third; do
  {
    if answer=$("do_$verb" "$first" "$second" "$third"); then echo "$id ok $answer"; else echo "$id failed"; fi
  } </dev/null 2>/dev/null &
done
