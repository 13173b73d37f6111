# Flannel and kube-proxy, taken over and then given mtu: 1400 and mode: nftables.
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
      weft/probed-flannel: 9eb488b069/uid-kube-flannel-ds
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
      weft/probed-flannel: 9eb488b069/uid-kube-flannel-ds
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
      weft/probed-kube-proxy: 3402c9f0d1/uid-kube-proxy
      weft/probed-flannel: 9eb488b069/uid-kube-flannel-ds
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
/apis/apps/v1/namespaces/kube-flannel/daemonsets/kube-flannel-ds:
  apiVersion: apps/v1
  kind: DaemonSet
  metadata:
    annotations:
      weft/revision: 9eb488b069
      weft/settings: '{"backend":"vxlan","cniBinDir":"/opt/cni/bin","mtu":"1400","podCidr":"10.244.0.0/16","template":"adopted","version":"v0.28.4"}'
      pulumi.com/patchFieldManager: weft
      pulumi.com/patchForce: "true"
      pulumi.com/skipAwait: "true"
      weft/generation: "2"
    labels:
      app: flannel
      app.kubernetes.io/managed-by: weft
      weft/agent: flannel
    name: kube-flannel-ds
    namespace: kube-flannel
    uid: uid-kube-flannel-ds
    generation: 2
  spec:
    selector:
      matchLabels:
        app: flannel
    template:
      metadata:
        labels:
          app: flannel
        annotations:
          weft/revision: 9eb488b069
      spec:
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
                - matchExpressions:
                    - key: kubernetes.io/os
                      operator: In
                      values:
                        - linux
        containers:
          - args:
              - --ip-masq
              - --kube-subnet-mgr
              - --healthz-port=81
            command:
              - /opt/bin/flanneld
            env:
              - name: POD_NAME
                valueFrom:
                  fieldRef:
                    fieldPath: metadata.name
              - name: POD_NAMESPACE
                valueFrom:
                  fieldRef:
                    fieldPath: metadata.namespace
              - name: EVENT_QUEUE_DEPTH
                value: "5000"
            image: ghcr.io/flannel-io/flannel:v0.28.4
            name: kube-flannel
            securityContext:
              capabilities:
                add:
                  - NET_ADMIN
                  - NET_RAW
            volumeMounts:
              - mountPath: /run/flannel
                name: run
              - mountPath: /etc/kube-flannel/
                name: flannel-cfg
        hostNetwork: true
        initContainers:
          - command:
              - cp
              - -f
              - /flannel
              - /opt/cni/bin/flannel
            image: ghcr.io/flannel-io/flannel-cni-plugin:v1.9.1-flannel1
            name: install-cni-plugin
            volumeMounts:
              - mountPath: /opt/cni/bin
                name: cni-plugin
          - command:
              - cp
              - -f
              - /etc/kube-flannel/cni-conf.json
              - /etc/cni/net.d/10-flannel.conflist
            image: ghcr.io/flannel-io/flannel:v0.28.4
            name: install-cni
            volumeMounts:
              - mountPath: /etc/cni/net.d
                name: cni
              - mountPath: /etc/kube-flannel/
                name: flannel-cfg
        serviceAccountName: flannel
        tolerations:
          - effect: NoSchedule
            operator: Exists
        volumes:
          - hostPath:
              path: /run/flannel
            name: run
          - hostPath:
              path: /opt/cni/bin
            name: cni-plugin
          - hostPath:
              path: /etc/cni/net.d
            name: cni
          - configMap:
              name: kube-flannel-cfg-cd1ca2fbbe
            name: flannel-cfg
    updateStrategy:
      type: OnDelete
  status:
    observedGeneration: 2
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
    snapshot.json: '{"configMaps":{"kube-flannel-cfg":{"cni-conf.json":"{\"name\":\"cbr0\",\"cniVersion\":\"0.3.1\",\"plugins\":[{\"type\":\"flannel\",\"delegate\":{\"hairpinMode\":true,\"isDefaultGateway\":true}},{\"type\":\"portmap\",\"capabilities\":{\"portMappings\":true}}]}","net-conf.json":"{\"Network\":\"10.244.0.0/16\",\"EnableNFTables\":false,\"Backend\":{\"Type\":\"vxlan\"}}"}},"daemonSet":{"apiVersion":"apps/v1","kind":"DaemonSet","metadata":{"annotations":{},"labels":{"app":"flannel"},"name":"kube-flannel-ds","namespace":"kube-flannel"},"spec":{"selector":{"matchLabels":{"app":"flannel"}},"template":{"metadata":{"labels":{"app":"flannel"}},"spec":{"affinity":{"nodeAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":{"nodeSelectorTerms":[{"matchExpressions":[{"key":"kubernetes.io/os","operator":"In","values":["linux"]}]}]}}},"containers":[{"args":["--ip-masq","--kube-subnet-mgr","--healthz-port=81"],"command":["/opt/bin/flanneld"],"env":[{"name":"POD_NAME","valueFrom":{"fieldRef":{"fieldPath":"metadata.name"}}},{"name":"POD_NAMESPACE","valueFrom":{"fieldRef":{"fieldPath":"metadata.namespace"}}},{"name":"EVENT_QUEUE_DEPTH","value":"5000"}],"image":"ghcr.io/flannel-io/flannel:v0.28.4","name":"kube-flannel","securityContext":{"capabilities":{"add":["NET_ADMIN","NET_RAW"]}},"volumeMounts":[{"mountPath":"/run/flannel","name":"run"},{"mountPath":"/etc/kube-flannel/","name":"flannel-cfg"}]}],"hostNetwork":true,"initContainers":[{"command":["cp","-f","/flannel","/opt/cni/bin/flannel"],"image":"ghcr.io/flannel-io/flannel-cni-plugin:v1.9.1-flannel1","name":"install-cni-plugin","volumeMounts":[{"mountPath":"/opt/cni/bin","name":"cni-plugin"}]},{"command":["cp","-f","/etc/kube-flannel/cni-conf.json","/etc/cni/net.d/10-flannel.conflist"],"image":"ghcr.io/flannel-io/flannel:v0.28.4","name":"install-cni","volumeMounts":[{"mountPath":"/etc/cni/net.d","name":"cni"},{"mountPath":"/etc/kube-flannel/","name":"flannel-cfg"}]}],"serviceAccountName":"flannel","tolerations":[{"effect":"NoSchedule","operator":"Exists"}],"volumes":[{"hostPath":{"path":"/run/flannel"},"name":"run"},{"hostPath":{"path":"/opt/cni/bin"},"name":"cni-plugin"},{"hostPath":{"path":"/etc/cni/net.d"},"name":"cni"},{"configMap":{"name":"kube-flannel-cfg"},"name":"flannel-cfg"}]}}}},"deployments":[]}'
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
/api/v1/namespaces/kube-flannel/configmaps/kube-flannel-cfg-cd1ca2fbbe:
  apiVersion: v1
  kind: ConfigMap
  metadata:
    namespace: kube-flannel
    name: kube-flannel-cfg-cd1ca2fbbe
    labels:
      app.kubernetes.io/managed-by: weft
      weft/agent: flannel
    annotations:
      pulumi.com/patchFieldManager: weft
      pulumi.com/patchForce: "true"
      pulumi.com/skipAwait: "true"
  data:
    cni-conf.json: |-
      {
        "name": "cbr0",
        "cniVersion": "0.3.1",
        "plugins": [
          {
            "type": "flannel",
            "delegate": {
              "hairpinMode": true,
              "isDefaultGateway": true,
              "mtu": 1400
            }
          },
          {
            "type": "portmap",
            "capabilities": {
              "portMappings": true
            }
          }
        ]
      }
    net-conf.json: |-
      {
        "Network": "10.244.0.0/16",
        "EnableNFTables": false,
        "Backend": {
          "Type": "vxlan",
          "MTU": 1450
        }
      }
  immutable: true
