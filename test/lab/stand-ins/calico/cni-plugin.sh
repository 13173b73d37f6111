#!/bin/sh
# Stands in for Calico's CNI plugin, behind Flannel's: a bridge, and no policy.
sed 's/"type": *"calico"/"isDefaultGateway":true,"hairpinMode":true,&/' | /opt/cni/bin/bridge
