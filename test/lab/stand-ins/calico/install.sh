#!/bin/sh
# Stands in for Calico's installer.
set -eu
cp /opt/cni/bin/calico /host/opt/cni/bin/.calico
mv /host/opt/cni/bin/.calico /host/opt/cni/bin/calico
sed "s/__KUBERNETES_NODE_NAME__/$KUBERNETES_NODE_NAME/g" "$CNI_NETWORK_CONFIG_FILE" >/host/etc/cni/net.d/.new
mv /host/etc/cni/net.d/.new "/host/etc/cni/net.d/$CNI_CONF_NAME"
