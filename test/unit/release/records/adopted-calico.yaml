# Calico with Typha, taken over from upstream's manifests.
# As release 0.1.0 wrote it. Clusters hold this, so never edit it: a new format gets a new file.
/api/v1/nodes/cp1:
  metadata:
    name: cp1
    labels:
      kubernetes.io/os: linux
      kubernetes.io/arch: amd64
      node-role.kubernetes.io/control-plane: ""
    annotations:
      weft/probed-calico: 0567cfad2b/uid-calico-node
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
      weft/probed-calico: 0567cfad2b/uid-calico-node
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
      weft/probed-calico: 0567cfad2b/uid-calico-node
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
/api/v1/namespaces/kube-system/configmaps/calico-config:
  apiVersion: v1
  kind: ConfigMap
  metadata:
    namespace: kube-system
    name: calico-config
  data:
    typha_service_name: calico-typha
    calico_backend: bird
    veth_mtu: "0"
    cni_network_config: '{"name": "k8s-pod-network", "plugins": [{"type": "calico", "mtu": __CNI_MTU__, "ipam": {"type": "calico-ipam"}}]}'
/apis/apps/v1/namespaces/kube-system/daemonsets/calico-node:
  apiVersion: apps/v1
  kind: DaemonSet
  metadata:
    name: calico-node
    namespace: kube-system
    labels:
      k8s-app: calico-node
      app.kubernetes.io/managed-by: weft
      weft/agent: calico
    annotations:
      weft/revision: 0567cfad2b
      weft/settings: '{"cniBinDir":"/opt/cni/bin","mode":"bgp","template":"adopted","typha":"1","version":"v3.31.7"}'
      pulumi.com/patchFieldManager: weft
      pulumi.com/patchForce: "true"
      pulumi.com/skipAwait: "true"
      weft/generation: "1"
    uid: uid-calico-node
    generation: 1
  spec:
    selector:
      matchLabels:
        k8s-app: calico-node
    template:
      metadata:
        labels:
          k8s-app: calico-node
      spec:
        hostNetwork: true
        serviceAccountName: calico-node
        tolerations:
          - operator: Exists
        initContainers:
          - name: install-cni
            image: docker.io/calico/cni:v3.31.7
            envFrom:
              - configMapRef:
                  name: kubernetes-services-endpoint
                  optional: true
            env:
              - name: CNI_NETWORK_CONFIG
                valueFrom:
                  configMapKeyRef:
                    name: calico-config
                    key: cni_network_config
              - name: CNI_MTU
                valueFrom:
                  configMapKeyRef:
                    name: calico-config
                    key: veth_mtu
            volumeMounts:
              - name: cni-bin-dir
                mountPath: /host/opt/cni/bin
              - name: cni-net-dir
                mountPath: /host/etc/cni/net.d
        containers:
          - name: calico-node
            image: docker.io/calico/node:v3.31.7
            envFrom:
              - configMapRef:
                  name: kubernetes-services-endpoint
                  optional: true
            env:
              - name: DATASTORE_TYPE
                value: kubernetes
              - name: CALICO_NETWORKING_BACKEND
                valueFrom:
                  configMapKeyRef:
                    name: calico-config
                    key: calico_backend
              - name: FELIX_VXLANMTU
                valueFrom:
                  configMapKeyRef:
                    name: calico-config
                    key: veth_mtu
              - name: FELIX_TYPHAK8SSERVICENAME
                valueFrom:
                  configMapKeyRef:
                    name: calico-config
                    key: typha_service_name
              - name: FELIX_HEALTHENABLED
                value: "true"
            readinessProbe:
              exec:
                command:
                  - /bin/calico-node
                  - -felix-ready
            volumeMounts: []
        volumes:
          - name: cni-bin-dir
            hostPath:
              path: /opt/cni/bin
          - name: cni-net-dir
            hostPath:
              path: /etc/cni/net.d
    updateStrategy:
      type: OnDelete
  status:
    observedGeneration: 1
/apis/apps/v1/namespaces/kube-system/deployments/calico-kube-controllers:
  apiVersion: apps/v1
  kind: Deployment
  metadata:
    namespace: kube-system
    name: calico-kube-controllers
    labels:
      k8s-app: calico-kube-controllers
  spec:
    selector:
      matchLabels:
        k8s-app: calico-kube-controllers
    template:
      metadata:
        labels:
          k8s-app: calico-kube-controllers
      spec:
        serviceAccountName: calico-kube-controllers
        containers:
          - name: calico-kube-controllers
            image: docker.io/calico/kube-controllers:v3.31.7
    replicas: 1
/apis/apps/v1/namespaces/kube-system/deployments/calico-typha:
  apiVersion: apps/v1
  kind: Deployment
  metadata:
    namespace: kube-system
    name: calico-typha
    labels:
      k8s-app: calico-typha
  spec:
    selector:
      matchLabels:
        k8s-app: calico-typha
    template:
      metadata:
        labels:
          k8s-app: calico-typha
      spec:
        serviceAccountName: calico-node
        containers:
          - name: calico-typha
            image: docker.io/calico/typha:v3.31.7
    replicas: 1
/apis/crd.projectcalico.org/v1/ippools/default-pool:
  apiVersion: crd.projectcalico.org/v1
  kind: IPPool
  metadata:
    name: default-pool
  spec:
    cidr: 10.244.0.0/16
    vxlanMode: Always
    natOutgoing: true
    blockSize: 26
/api/v1/namespaces/kube-system/configmaps/weft-adopted-calico-node:
  apiVersion: v1
  kind: ConfigMap
  metadata:
    namespace: kube-system
    name: weft-adopted-calico-node
    labels:
      app.kubernetes.io/managed-by: weft
      weft/agent: calico
    annotations:
      pulumi.com/patchFieldManager: weft
      pulumi.com/patchForce: "true"
      pulumi.com/skipAwait: "true"
  data:
    snapshot.json: '{"configMaps":{"calico-config":{"calico_backend":"bird","cni_network_config":"{\"name\": \"k8s-pod-network\", \"plugins\": [{\"type\": \"calico\", \"mtu\": __CNI_MTU__, \"ipam\": {\"type\": \"calico-ipam\"}}]}","typha_service_name":"calico-typha","veth_mtu":"0"}},"daemonSet":{"apiVersion":"apps/v1","kind":"DaemonSet","metadata":{"annotations":{},"labels":{"k8s-app":"calico-node"},"name":"calico-node","namespace":"kube-system"},"spec":{"selector":{"matchLabels":{"k8s-app":"calico-node"}},"template":{"metadata":{"labels":{"k8s-app":"calico-node"}},"spec":{"containers":[{"env":[{"name":"DATASTORE_TYPE","value":"kubernetes"},{"name":"CALICO_NETWORKING_BACKEND","valueFrom":{"configMapKeyRef":{"key":"calico_backend","name":"calico-config"}}},{"name":"FELIX_VXLANMTU","valueFrom":{"configMapKeyRef":{"key":"veth_mtu","name":"calico-config"}}},{"name":"FELIX_TYPHAK8SSERVICENAME","valueFrom":{"configMapKeyRef":{"key":"typha_service_name","name":"calico-config"}}},{"name":"FELIX_HEALTHENABLED","value":"true"}],"envFrom":[{"configMapRef":{"name":"kubernetes-services-endpoint","optional":true}}],"image":"docker.io/calico/node:v3.31.7","name":"calico-node","readinessProbe":{"exec":{"command":["/bin/calico-node","-felix-ready"]}},"volumeMounts":[]}],"hostNetwork":true,"initContainers":[{"env":[{"name":"CNI_NETWORK_CONFIG","valueFrom":{"configMapKeyRef":{"key":"cni_network_config","name":"calico-config"}}},{"name":"CNI_MTU","valueFrom":{"configMapKeyRef":{"key":"veth_mtu","name":"calico-config"}}}],"envFrom":[{"configMapRef":{"name":"kubernetes-services-endpoint","optional":true}}],"image":"docker.io/calico/cni:v3.31.7","name":"install-cni","volumeMounts":[{"mountPath":"/host/opt/cni/bin","name":"cni-bin-dir"},{"mountPath":"/host/etc/cni/net.d","name":"cni-net-dir"}]}],"serviceAccountName":"calico-node","tolerations":[{"operator":"Exists"}],"volumes":[{"hostPath":{"path":"/opt/cni/bin"},"name":"cni-bin-dir"},{"hostPath":{"path":"/etc/cni/net.d"},"name":"cni-net-dir"}]}}}},"deployments":[{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"annotations":{},"labels":{"k8s-app":"calico-kube-controllers"},"name":"calico-kube-controllers","namespace":"kube-system"},"spec":{"replicas":1,"selector":{"matchLabels":{"k8s-app":"calico-kube-controllers"}},"template":{"metadata":{"labels":{"k8s-app":"calico-kube-controllers"}},"spec":{"containers":[{"image":"docker.io/calico/kube-controllers:v3.31.7","name":"calico-kube-controllers"}],"serviceAccountName":"calico-kube-controllers"}}}},{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"annotations":{},"labels":{"k8s-app":"calico-typha"},"name":"calico-typha","namespace":"kube-system"},"spec":{"replicas":1,"selector":{"matchLabels":{"k8s-app":"calico-typha"}},"template":{"metadata":{"labels":{"k8s-app":"calico-typha"}},"spec":{"containers":[{"image":"docker.io/calico/typha:v3.31.7","name":"calico-typha"}],"serviceAccountName":"calico-node"}}}}]}'
/api/v1/namespaces/kube-system/configmaps/weft-shared-calico:
  apiVersion: v1
  kind: ConfigMap
  metadata:
    name: weft-shared-calico
    labels:
      app.kubernetes.io/managed-by: weft
    namespace: kube-system
  data:
    shared.json: '{"held":{"pools":[{"entry":{"collection":"/apis/crd.projectcalico.org/v1/ippools","name":"default-pool","title":"IPPool default-pool","fields":{"spec":{}},"blank":{"apiVersion":"crd.projectcalico.org/v1","kind":"IPPool","metadata":{"name":"default-pool","labels":{"app.kubernetes.io/managed-by":"weft"}},"spec":{"cidr":"10.244.0.0/16","blockSize":26,"vxlanMode":"Always","ipipMode":"Never","natOutgoing":true,"nodeSelector":"all()"}},"range":"10.244.0.0/16","yields":true,"assumed":{"spec":{"vxlanMode":"Never","ipipMode":"Never","natOutgoing":false,"disabled":false,"nodeSelector":"all()","blockSize":26}},"fixed":[{"fields":{"spec":{}},"remedy":"A pool''s blocks cannot change. Set it back; or add a pool with the new size, and disable this one."}],"onDrop":"stay","parking":{"off":{"spec":{"disabled":true}},"on":{"spec":{"vxlanMode":"Always","ipipMode":"Never","natOutgoing":true,"nodeSelector":"all()","disabled":false}}}},"name":"default-pool","prior":{},"created":false}],"Typha":[{"entry":{"collection":"/apis/apps/v1/namespaces/kube-system/deployments","name":"calico-typha","title":"Deployment calico-typha","summary":"v3.31.7, replicas 1","fields":{"spec":{"selector":{"matchLabels":{"k8s-app":"calico-typha"}},"template":{"metadata":{"labels":{"k8s-app":"calico-typha"}},"spec":{"serviceAccountName":"calico-node","containers":[{"name":"calico-typha","image":"docker.io/calico/typha:v3.31.7"}]}},"replicas":1}},"blank":{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"calico-typha","namespace":"kube-system","labels":{"k8s-app":"calico-typha","app.kubernetes.io/managed-by":"weft"},"annotations":{}}},"onDrop":"delete"},"name":"calico-typha","prior":{"spec":{"selector":{"matchLabels":{"k8s-app":"calico-typha"}},"template":{"metadata":{"labels":{"k8s-app":"calico-typha"}},"spec":{"serviceAccountName":"calico-node","containers":[{"name":"calico-typha","image":"docker.io/calico/typha:v3.31.7"}]}},"replicas":1}},"created":false}],"controllers":[{"entry":{"collection":"/apis/apps/v1/namespaces/kube-system/deployments","name":"calico-kube-controllers","title":"Deployment calico-kube-controllers","summary":"v3.31.7","fields":{"spec":{"selector":{"matchLabels":{"k8s-app":"calico-kube-controllers"}},"template":{"metadata":{"labels":{"k8s-app":"calico-kube-controllers"}},"spec":{"serviceAccountName":"calico-kube-controllers","containers":[{"name":"calico-kube-controllers","image":"docker.io/calico/kube-controllers:v3.31.7"}]}},"replicas":1}},"blank":{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"calico-kube-controllers","namespace":"kube-system","labels":{"k8s-app":"calico-kube-controllers","app.kubernetes.io/managed-by":"weft"},"annotations":{}}},"onDrop":"delete"},"name":"calico-kube-controllers","prior":{"spec":{"selector":{"matchLabels":{"k8s-app":"calico-kube-controllers"}},"template":{"metadata":{"labels":{"k8s-app":"calico-kube-controllers"}},"spec":{"serviceAccountName":"calico-kube-controllers","containers":[{"name":"calico-kube-controllers","image":"docker.io/calico/kube-controllers:v3.31.7"}]}},"replicas":1}},"created":false}]}}'
