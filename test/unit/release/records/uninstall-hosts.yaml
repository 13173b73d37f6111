# Flannel with VNI 7 has been removed, except from w2, which is down.
# As release 0.1.0 wrote it. Clusters hold this, so never edit it: a new format gets a new file.
/api/v1/nodes/cp1:
  metadata:
    name: cp1
    labels:
      kubernetes.io/os: linux
      kubernetes.io/arch: amd64
      node-role.kubernetes.io/control-plane: ""
    annotations: {}
  spec:
    podCIDRs:
      - 10.244.1.0/24
  status:
    addresses:
      - type: InternalIP
        address: 192.0.2.1
    conditions:
      - type: Ready
        status: "False"
    nodeInfo:
      kubeletVersion: v1.34.3
/api/v1/nodes/w1:
  metadata:
    name: w1
    labels:
      kubernetes.io/os: linux
      kubernetes.io/arch: amd64
    annotations: {}
  spec:
    podCIDRs:
      - 10.244.2.0/24
  status:
    addresses:
      - type: InternalIP
        address: 192.0.2.2
    conditions:
      - type: Ready
        status: "False"
    nodeInfo:
      kubeletVersion: v1.34.3
/api/v1/nodes/w2:
  metadata:
    name: w2
    labels:
      kubernetes.io/os: linux
      kubernetes.io/arch: amd64
    annotations:
      weft/uncleaned: flannel
  spec:
    podCIDRs:
      - 10.244.3.0/24
  status:
    addresses:
      - type: InternalIP
        address: 192.0.2.3
    conditions:
      - type: Ready
        status: Unknown
    nodeInfo:
      kubeletVersion: v1.34.3
/api/v1/namespaces/kube-system/configmaps/weft-uninstall:
  apiVersion: v1
  kind: ConfigMap
  metadata:
    name: weft-uninstall
    namespace: kube-system
    labels:
      app.kubernetes.io/managed-by: weft
  data:
    removal.json: '{"plugin":"flannel","stage":"hosts","agents":["flannel"],"written":["/api/v1/namespaces/kube-flannel/serviceaccounts/flannel","/api/v1/namespaces/kube-flannel/configmaps/kube-flannel-cfg-f852b520f5","/apis/rbac.authorization.k8s.io/v1/clusterroles/flannel","/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/flannel","/api/v1/namespaces/kube-system/configmaps/weft-flannel"],"originals":[],"namespaces":["kube-flannel"],"nodeAnnotations":["flannel.alpha.coreos.com/"],"traces":["path=/etc/cni/net.d/10-flannel.conflist","path=/opt/cni/bin/flannel","path=/run/flannel","path=/var/lib/cni/flannel","path=/var/lib/cni/networks/cbr0","path=/var/lib/weft/files/flannel","link=cni0","link=flannel.7","link=flannel-v6.7","link=flannel-wg","link=flannel-wg-v6","chain=FLANNEL-","table=ip flannel-ipv4","table=ip6 flannel-ipv6"]}'
