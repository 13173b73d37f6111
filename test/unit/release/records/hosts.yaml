# w1 has rejoined, w2 was removed, and w3 failed to join. Of w4, w5 and w6, the last run joined only w4.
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
        status: "True"
    nodeInfo:
      kubeletVersion: v1.34.3
/api/v1/namespaces/kube-system/configmaps/weft-hosts:
  metadata:
    name: weft-hosts
    labels:
      app.kubernetes.io/managed-by: weft
    namespace: kube-system
  data:
    w1: '{"stage":"joined","rejoins":["1"],"wasReset":true}'
    w2: '{"rejoins":[],"wasReset":true}'
    w3: '{"stage":"retried"}'
    w4: '{"stage":"queued","place":0}'
    w5: '{"stage":"queued","place":1}'
    w6: '{"stage":"queued","place":2}'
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
        status: "True"
    nodeInfo:
      kubeletVersion: v1.34.3
/api/v1/nodes/w4:
  metadata:
    name: w4
    labels:
      kubernetes.io/os: linux
      kubernetes.io/arch: amd64
    annotations: {}
  spec:
    podCIDRs:
      - 10.244.5.0/24
  status:
    addresses:
      - type: InternalIP
        address: 192.0.2.5
    conditions:
      - type: Ready
        status: "True"
    nodeInfo:
      kubeletVersion: v1.34.3
