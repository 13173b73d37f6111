# kube-proxy has gone from iptables to nftables, except on w2, which is down.
# As release 0.1.0 wrote it. Clusters hold this, so never edit it: a new format gets a new file.
/api/v1/nodes/cp1:
  metadata:
    name: cp1
    labels:
      kubernetes.io/os: linux
      kubernetes.io/arch: amd64
      node-role.kubernetes.io/control-plane: ""
    annotations:
      weft/probed-kube-proxy: 3402c9f0d1/uid-kube-proxy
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
      weft/probed-kube-proxy: 3402c9f0d1/uid-kube-proxy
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
      weft/probed-kube-proxy: 1cdb1572e2/uid-kube-proxy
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
/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy:
  apiVersion: apps/v1
  kind: DaemonSet
  metadata:
    annotations:
      weft/revision: 3402c9f0d1
      weft/settings: '{"image":"example.com/kube-proxy:v1.34.3","mode":"nftables"}'
      pulumi.com/patchFieldManager: weft
      pulumi.com/patchForce: "true"
      pulumi.com/skipAwait: "true"
      weft/generation: "2"
    labels:
      k8s-app: kube-proxy
      app.kubernetes.io/managed-by: weft
      weft/agent: kube-proxy
    name: kube-proxy
    namespace: kube-system
    uid: uid-kube-proxy
    generation: 2
  spec:
    selector:
      matchLabels:
        k8s-app: kube-proxy
    template:
      metadata:
        labels:
          k8s-app: kube-proxy
        annotations:
          weft/revision: 3402c9f0d1
      spec:
        containers:
          - command:
              - kube-proxy
              - --config=/etc/proxy/config.conf
            image: example.com/kube-proxy:v1.34.3
            name: kube-proxy
            volumeMounts:
              - mountPath: /etc/proxy
                name: config
        tolerations:
          - operator: Exists
        volumes:
          - configMap:
              name: kube-proxy-c597920c43
            name: config
    updateStrategy:
      type: OnDelete
  status:
    observedGeneration: 2
/api/v1/namespaces/kube-system/configmaps/kube-proxy:
  apiVersion: v1
  kind: ConfigMap
  metadata:
    namespace: kube-system
    name: kube-proxy
  data:
    config.conf: |-
      mode: ""
      conntrack: {min: 5}
/api/v1/namespaces/kube-system/configmaps/weft-adopted-kube-proxy:
  apiVersion: v1
  kind: ConfigMap
  metadata:
    namespace: kube-system
    name: weft-adopted-kube-proxy
    labels:
      app.kubernetes.io/managed-by: weft
      weft/agent: kube-proxy
    annotations:
      pulumi.com/patchFieldManager: weft
      pulumi.com/patchForce: "true"
      pulumi.com/skipAwait: "true"
  data:
    snapshot.json: '{"configMaps":{"kube-proxy":{"config.conf":"mode: \"\"\nconntrack: {min: 5}"}},"daemonSet":{"apiVersion":"apps/v1","kind":"DaemonSet","metadata":{"annotations":{},"labels":{"k8s-app":"kube-proxy"},"name":"kube-proxy","namespace":"kube-system"},"spec":{"selector":{"matchLabels":{"k8s-app":"kube-proxy"}},"template":{"metadata":{"labels":{"k8s-app":"kube-proxy"}},"spec":{"containers":[{"command":["kube-proxy","--config=/etc/proxy/config.conf"],"image":"example.com/kube-proxy:v1.34.3","name":"kube-proxy","volumeMounts":[{"mountPath":"/etc/proxy","name":"config"}]}],"tolerations":[{"operator":"Exists"}],"volumes":[{"configMap":{"name":"kube-proxy"},"name":"config"}]}},"updateStrategy":{"type":"RollingUpdate"}}},"deployments":[]}'
/api/v1/namespaces/kube-system/configmaps/weft-rollout-kube-proxy:
  apiVersion: v1
  kind: ConfigMap
  metadata:
    name: weft-rollout-kube-proxy
    labels:
      app.kubernetes.io/managed-by: weft
      weft/journal: kube-proxy
    namespace: kube-system
  data:
    journal.json: '{"behind":[{"node":"w2","mode":"iptables"}]}'
/api/v1/namespaces/kube-system/configmaps/kube-proxy-c597920c43:
  apiVersion: v1
  kind: ConfigMap
  metadata:
    namespace: kube-system
    name: kube-proxy-c597920c43
    labels:
      app.kubernetes.io/managed-by: weft
      weft/agent: kube-proxy
    annotations:
      pulumi.com/patchFieldManager: weft
      pulumi.com/patchForce: "true"
      pulumi.com/skipAwait: "true"
  data:
    config.conf: |
      conntrack:
        min: 5
      mode: nftables
  immutable: true
