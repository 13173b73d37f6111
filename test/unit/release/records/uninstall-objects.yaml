# The removal of an adopted Flannel, cut off once its DaemonSet was gone.
# As release 0.1.0 wrote it. Clusters hold this, so never edit it: a new format gets a new file.
/api/v1/nodes/cp1:
  metadata:
    name: cp1
    labels:
      kubernetes.io/os: linux
      kubernetes.io/arch: amd64
      node-role.kubernetes.io/control-plane: ""
    annotations:
      weft/probed-flannel: c0a7abc4c0/uid-kube-flannel-ds
  spec:
    podCIDRs:
      - 10.244.1.0/24
  status:
    addresses:
      - type: InternalIP
        address: 192.0.2.1
    conditions:
      - type: Ready
        status: "True"
    nodeInfo:
      kubeletVersion: v1.34.3
/api/v1/nodes/w1:
  metadata:
    name: w1
    labels:
      kubernetes.io/os: linux
      kubernetes.io/arch: amd64
    annotations:
      weft/probed-flannel: c0a7abc4c0/uid-kube-flannel-ds
  spec:
    podCIDRs:
      - 10.244.2.0/24
  status:
    addresses:
      - type: InternalIP
        address: 192.0.2.2
    conditions:
      - type: Ready
        status: "True"
    nodeInfo:
      kubeletVersion: v1.34.3
/api/v1/nodes/w2:
  metadata:
    name: w2
    labels:
      kubernetes.io/os: linux
      kubernetes.io/arch: amd64
    annotations:
      weft/probed-flannel: c0a7abc4c0/uid-kube-flannel-ds
  spec:
    podCIDRs:
      - 10.244.3.0/24
  status:
    addresses:
      - type: InternalIP
        address: 192.0.2.3
    conditions:
      - type: Ready
        status: "True"
    nodeInfo:
      kubeletVersion: v1.34.3
/api/v1/namespaces/kube-flannel:
  apiVersion: v1
  kind: Namespace
  metadata:
    name: kube-flannel
/api/v1/namespaces/kube-flannel/configmaps/kube-flannel-cfg:
  apiVersion: v1
  kind: ConfigMap
  metadata:
    namespace: kube-flannel
    name: kube-flannel-cfg
  data:
    cni-conf.json: '{"name":"cbr0","cniVersion":"0.3.1","plugins":[{"type":"flannel","delegate":{"hairpinMode":true,"isDefaultGateway":true}},{"type":"portmap","capabilities":{"portMappings":true}}]}'
    net-conf.json: '{"Network":"10.244.0.0/16","EnableNFTables":false,"Backend":{"Type":"vxlan"}}'
/api/v1/namespaces/kube-flannel/configmaps/weft-adopted-kube-flannel-ds:
  apiVersion: v1
  kind: ConfigMap
  metadata:
    namespace: kube-flannel
    name: weft-adopted-kube-flannel-ds
    labels:
      app.kubernetes.io/managed-by: weft
      weft/agent: flannel
    annotations:
      pulumi.com/patchFieldManager: weft
      pulumi.com/patchForce: "true"
      pulumi.com/skipAwait: "true"
  data:
    snapshot.json: '{"configMaps":{"kube-flannel-cfg":{"cni-conf.json":"{\"name\":\"cbr0\",\"cniVersion\":\"0.3.1\",\"plugins\":[{\"type\":\"flannel\",\"delegate\":{\"hairpinMode\":true,\"isDefaultGateway\":true}},{\"type\":\"portmap\",\"capabilities\":{\"portMappings\":true}}]}","net-conf.json":"{\"Network\":\"10.244.0.0/16\",\"EnableNFTables\":false,\"Backend\":{\"Type\":\"vxlan\"}}"}},"daemonSet":{"apiVersion":"apps/v1","kind":"DaemonSet","metadata":{"annotations":{},"labels":{"app":"flannel"},"name":"kube-flannel-ds","namespace":"kube-flannel"},"spec":{"selector":{"matchLabels":{"app":"flannel"}},"template":{"metadata":{"labels":{"app":"flannel"}},"spec":{"affinity":{"nodeAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":{"nodeSelectorTerms":[{"matchExpressions":[{"key":"kubernetes.io/os","operator":"In","values":["linux"]}]}]}}},"containers":[{"args":["--ip-masq","--kube-subnet-mgr"],"command":["/opt/bin/flanneld"],"env":[{"name":"POD_NAME","valueFrom":{"fieldRef":{"fieldPath":"metadata.name"}}},{"name":"POD_NAMESPACE","valueFrom":{"fieldRef":{"fieldPath":"metadata.namespace"}}},{"name":"EVENT_QUEUE_DEPTH","value":"5000"}],"image":"ghcr.io/flannel-io/flannel:v0.28.4","name":"kube-flannel","securityContext":{"capabilities":{"add":["NET_ADMIN","NET_RAW"]}},"volumeMounts":[{"mountPath":"/run/flannel","name":"run"},{"mountPath":"/etc/kube-flannel/","name":"flannel-cfg"}]}],"hostNetwork":true,"initContainers":[{"command":["cp","-f","/flannel","/opt/cni/bin/flannel"],"image":"ghcr.io/flannel-io/flannel-cni-plugin:v1.9.1-flannel1","name":"install-cni-plugin","volumeMounts":[{"mountPath":"/opt/cni/bin","name":"cni-plugin"}]},{"command":["cp","-f","/etc/kube-flannel/cni-conf.json","/etc/cni/net.d/10-flannel.conflist"],"image":"ghcr.io/flannel-io/flannel:v0.28.4","name":"install-cni","volumeMounts":[{"mountPath":"/etc/cni/net.d","name":"cni"},{"mountPath":"/etc/kube-flannel/","name":"flannel-cfg"}]}],"serviceAccountName":"flannel","tolerations":[{"effect":"NoSchedule","operator":"Exists"}],"volumes":[{"hostPath":{"path":"/run/flannel"},"name":"run"},{"hostPath":{"path":"/opt/cni/bin"},"name":"cni-plugin"},{"hostPath":{"path":"/etc/cni/net.d"},"name":"cni"},{"configMap":{"name":"kube-flannel-cfg"},"name":"flannel-cfg"}]}}}},"deployments":[]}'
/api/v1/namespaces/kube-system/configmaps/weft-uninstall:
  apiVersion: v1
  kind: ConfigMap
  metadata:
    name: weft-uninstall
    namespace: kube-system
    labels:
      app.kubernetes.io/managed-by: weft
  data:
    removal.json: '{"plugin":"flannel","stage":"objects","agents":["flannel"],"written":["/api/v1/namespaces/kube-flannel/configmaps/weft-adopted-kube-flannel-ds","/api/v1/namespaces/kube-system/configmaps/weft-flannel"],"originals":["/api/v1/namespaces/kube-flannel/serviceaccounts/flannel","/api/v1/namespaces/kube-flannel/configmaps/kube-flannel-cfg"],"accounts":[{"namespace":"kube-flannel","name":"flannel"}],"namespaces":["kube-flannel"],"nodeAnnotations":["flannel.alpha.coreos.com/"],"traces":["path=/etc/cni/net.d/10-flannel.conflist","path=/opt/cni/bin/flannel","path=/run/flannel","path=/var/lib/cni/flannel","path=/var/lib/cni/networks/cbr0","path=/var/lib/weft/files/flannel","link=cni0","link=flannel.1","link=flannel-v6.1","link=flannel-wg","link=flannel-wg-v6","chain=FLANNEL-","table=ip flannel-ipv4","table=ip6 flannel-ipv6"]}'
