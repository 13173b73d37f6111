#!/bin/sh
# Stands in for calico-node: Felix's health report, and nothing else. It crashes on a node that has the file below.
[ ! -e /var/lib/calico/fail ] || { echo "the stand-in was told to fail" && exit 1; }
touch /tmp/readiness /tmp/liveness
trap exit TERM
httpd -f -p 9099 -h /tmp &
wait
