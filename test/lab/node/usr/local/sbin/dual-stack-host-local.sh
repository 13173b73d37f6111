#!/bin/sh
# Takes host-local's place on a dual-stack lab. The only build of Flannel's CNI plugin that the lab can get
# predates IPv6, so this adds the node's IPv6 block to the request, as current releases do themselves.
set -eu
block=$(sed -n 's/^FLANNEL_IPV6_SUBNET=\(.*\)::1\//\1::\//p' /run/flannel/subnet.env)
sed "s|\"type\":\"host-local\"|&,\"ranges\":[[{\"subnet\":\"$block\"}]]|" | /opt/cni/bin/host-local.real
