# Stack weft/prod manages every part.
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
/api/v1/namespaces/kube-system/configmaps/weft-owners:
  metadata:
    name: weft-owners
    labels:
      app.kubernetes.io/managed-by: weft
    namespace: kube-system
  data:
    network: '{"id":"5d0c8a52-7f0e-4c0b-9a57-0b1f6f3c2e11","stack":"weft/prod"}'
    kubeProxy: '{"id":"5d0c8a52-7f0e-4c0b-9a57-0b1f6f3c2e11","stack":"weft/prod"}'
    hosts: '{"id":"5d0c8a52-7f0e-4c0b-9a57-0b1f6f3c2e11","stack":"weft/prod"}'
