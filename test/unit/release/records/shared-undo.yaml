# Calico, whose pool was given natOutgoing: false by a run that was killed before its probe.
# As release 0.1.0 wrote it. Clusters hold this, so never edit it: a new format gets a new file.
/api/v1/nodes/cp1:
  metadata:
    name: cp1
    labels:
      kubernetes.io/os: linux
      kubernetes.io/arch: amd64
      node-role.kubernetes.io/control-plane: ""
    annotations:
      weft/probed-calico: f172775a53/uid-calico-node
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
      weft/probed-calico: f172775a53/uid-calico-node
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
      weft/probed-calico: f172775a53/uid-calico-node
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
/api/v1/namespaces/kube-system/configmaps/weft-shared-calico:
  apiVersion: v1
  kind: ConfigMap
  metadata:
    name: weft-shared-calico
    labels:
      app.kubernetes.io/managed-by: weft
    namespace: kube-system
  data:
    shared.json: '{"held":{"pools":[{"entry":{"collection":"/apis/crd.projectcalico.org/v1/ippools","name":"default-ipv4-ippool","title":"IPPool default-ipv4-ippool","fields":{"spec":{}},"blank":{"apiVersion":"crd.projectcalico.org/v1","kind":"IPPool","metadata":{"name":"default-ipv4-ippool","labels":{"app.kubernetes.io/managed-by":"weft"}},"spec":{"cidr":"10.244.0.0/16","blockSize":26,"vxlanMode":"Always","ipipMode":"Never","natOutgoing":true,"nodeSelector":"all()"}},"range":"10.244.0.0/16","yields":true,"assumed":{"spec":{"vxlanMode":"Never","ipipMode":"Never","natOutgoing":false,"disabled":false,"nodeSelector":"all()","blockSize":26}},"fixed":[{"fields":{"spec":{}},"remedy":"A pool''s blocks cannot change. Set it back; or add a pool with the new size, and disable this one."}],"onDrop":"stay","parking":{"off":{"spec":{"disabled":true}},"on":{"spec":{"vxlanMode":"Always","ipipMode":"Never","natOutgoing":true,"nodeSelector":"all()","disabled":false}}}},"name":"default-ipv4-ippool","prior":{},"created":true}],"controllers":[{"entry":{"collection":"/apis/apps/v1/namespaces/kube-system/deployments","name":"calico-kube-controllers","title":"Deployment calico-kube-controllers","summary":"v3.32.1","fields":{"spec":{"replicas":1,"strategy":{"type":"Recreate"},"selector":{"matchLabels":{"k8s-app":"calico-kube-controllers"}},"template":{"metadata":{"labels":{"k8s-app":"calico-kube-controllers"}},"spec":{"hostNetwork":true,"serviceAccountName":"calico-kube-controllers","priorityClassName":"system-cluster-critical","nodeSelector":{"kubernetes.io/os":"linux"},"tolerations":[{"key":"node-role.kubernetes.io/control-plane","operator":"Exists","effect":"NoSchedule"},{"key":"node-role.kubernetes.io/master","operator":"Exists","effect":"NoSchedule"},{"key":"node.kubernetes.io/not-ready","operator":"Exists","effect":"NoSchedule"},{"key":"node.kubernetes.io/network-unavailable","operator":"Exists","effect":"NoSchedule"},{"key":"node.cloudprovider.kubernetes.io/uninitialized","operator":"Exists","effect":"NoSchedule"},{"key":"CriticalAddonsOnly","operator":"Exists","effect":"NoSchedule"},{"key":"weft/unverified","operator":"Exists","effect":"NoSchedule"}],"containers":[{"name":"calico-kube-controllers","image":"quay.io/calico/kube-controllers:v3.32.1","env":[{"name":"DATASTORE_TYPE","value":"kubernetes"},{"name":"ENABLED_CONTROLLERS","value":"node,loadbalancer"}],"startupProbe":{"exec":{"command":["/usr/bin/check-status","-r"]},"periodSeconds":1,"timeoutSeconds":10,"failureThreshold":600},"readinessProbe":{"exec":{"command":["/usr/bin/check-status","-r"]},"periodSeconds":10,"timeoutSeconds":10},"livenessProbe":{"exec":{"command":["/usr/bin/check-status","-l"]},"periodSeconds":10,"timeoutSeconds":10,"failureThreshold":6},"securityContext":{"allowPrivilegeEscalation":false,"seccompProfile":{"type":"RuntimeDefault"},"runAsNonRoot":true,"runAsUser":999,"capabilities":{"drop":["ALL"]}},"envFrom":[{"configMapRef":{"name":"kubernetes-services-endpoint","optional":true}}]}]}}}},"blank":{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"namespace":"kube-system","name":"calico-kube-controllers","labels":{"k8s-app":"calico-kube-controllers","app.kubernetes.io/managed-by":"weft"},"annotations":{}}},"onDrop":"delete"},"name":"calico-kube-controllers","prior":{"spec":{"replicas":null,"strategy":{"type":null},"selector":{"matchLabels":{"k8s-app":null}},"template":{"metadata":{"labels":{"k8s-app":null}},"spec":{"hostNetwork":null,"serviceAccountName":null,"priorityClassName":null,"nodeSelector":{"kubernetes.io/os":null},"tolerations":null,"containers":null}}}},"created":true}]},"undo":[{"collection":"/apis/crd.projectcalico.org/v1/ippools","name":"default-ipv4-ippool","patch":{"spec":{"natOutgoing":true}}}]}'
/apis/crd.projectcalico.org/v1/ippools/default-ipv4-ippool:
  apiVersion: crd.projectcalico.org/v1
  kind: IPPool
  metadata:
    name: default-ipv4-ippool
    labels:
      app.kubernetes.io/managed-by: weft
  spec:
    cidr: 10.244.0.0/16
    blockSize: 26
    vxlanMode: Always
    ipipMode: Never
    natOutgoing: false
    nodeSelector: all()
/api/v1/namespaces/kube-system/configmaps/calico-config-920024b9ee:
  apiVersion: v1
  kind: ConfigMap
  metadata:
    namespace: kube-system
    name: calico-config-920024b9ee
    labels:
      app.kubernetes.io/managed-by: weft
      weft/agent: calico
    annotations:
      pulumi.com/patchFieldManager: weft
      pulumi.com/patchForce: "true"
      pulumi.com/skipAwait: "true"
  data:
    cni-conf.json: |-
      {
        "name": "k8s-pod-network",
        "cniVersion": "0.3.1",
        "plugins": [
          {
            "type": "calico",
            "datastore_type": "kubernetes",
            "nodename": "__KUBERNETES_NODE_NAME__",
            "log_file_path": "/var/log/calico/cni/cni.log",
            "policy": {
              "type": "k8s"
            },
            "kubernetes": {
              "kubeconfig": "/etc/cni/net.d/calico-kubeconfig"
            },
            "ipam": {
              "type": "calico-ipam"
            }
          },
          {
            "type": "portmap",
            "snat": true,
            "capabilities": {
              "portMappings": true
            }
          }
        ]
      }
  immutable: true
/apis/apps/v1/namespaces/kube-system/daemonsets/calico-node:
  apiVersion: apps/v1
  kind: DaemonSet
  metadata:
    namespace: kube-system
    name: calico-node
    labels:
      k8s-app: calico-node
      app.kubernetes.io/managed-by: weft
      weft/agent: calico
    annotations:
      weft/revision: f172775a53
      weft/settings: '{"encapsulation":"vxlan","mode":"vxlan","version":"v3.32.1"}'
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
        annotations:
          weft/revision: f172775a53
      spec:
        hostNetwork: true
        priorityClassName: system-node-critical
        nodeSelector:
          kubernetes.io/os: linux
        tolerations:
          - operator: Exists
        serviceAccountName: calico-node
        terminationGracePeriodSeconds: 5
        initContainers:
          - name: install-cni
            image: quay.io/calico/cni:v3.32.1
            command:
              - /opt/cni/bin/install
            envFrom:
              - configMapRef:
                  name: kubernetes-services-endpoint
                  optional: true
            env:
              - name: KUBERNETES_NODE_NAME
                valueFrom:
                  fieldRef:
                    fieldPath: spec.nodeName
              - name: CNI_CONF_NAME
                value: 10-calico.conflist
              - name: CNI_NETWORK_CONFIG_FILE
                value: /config/cni-conf.json
              - name: CALICO_CNI_SERVICE_ACCOUNT
                value: calico-cni-plugin
              - name: SKIP_CNI_BINARIES
                value: flannel
              - name: SLEEP
                value: "false"
            securityContext:
              privileged: true
            volumeMounts:
              - name: cni-plugin
                mountPath: /host/opt/cni/bin
              - name: cni
                mountPath: /host/etc/cni/net.d
              - name: config
                mountPath: /config
        containers:
          - name: calico-node
            image: quay.io/calico/node:v3.32.1
            envFrom:
              - configMapRef:
                  name: kubernetes-services-endpoint
                  optional: true
            env:
              - name: DATASTORE_TYPE
                value: kubernetes
              - name: NODENAME
                valueFrom:
                  fieldRef:
                    fieldPath: spec.nodeName
              - name: WAIT_FOR_DATASTORE
                value: "true"
              - name: NO_DEFAULT_POOLS
                value: "true"
              - name: CALICO_NETWORKING_BACKEND
                value: vxlan
              - name: CALICO_CNI_SERVICE_ACCOUNT
                value: calico-cni-plugin
              - name: CALICO_DISABLE_FILE_LOGGING
                value: "true"
              - name: CLUSTER_TYPE
                value: k8s,bgp
              - name: IP
                value: autodetect
              - name: IP_AUTODETECTION_METHOD
                value: kubernetes-internal-ip
              - name: IP6
                value: none
              - name: FELIX_HEALTHENABLED
                value: "true"
              - name: FELIX_DEFAULTENDPOINTTOHOSTACTION
                value: ACCEPT
              - name: FELIX_IPV6SUPPORT
                value: "false"
              - name: FELIX_IPTABLESBACKEND
                value: auto
            startupProbe:
              httpGet:
                host: localhost
                port: 9099
                path: /readiness
              periodSeconds: 1
              timeoutSeconds: 5
              failureThreshold: 900
            readinessProbe:
              httpGet:
                host: localhost
                port: 9099
                path: /readiness
              periodSeconds: 5
              timeoutSeconds: 10
            livenessProbe:
              httpGet:
                host: localhost
                port: 9099
                path: /liveness
              periodSeconds: 10
              timeoutSeconds: 10
              failureThreshold: 6
            resources:
              requests:
                cpu: 250m
            securityContext:
              privileged: true
            volumeMounts:
              - name: cni
                mountPath: /host/etc/cni/net.d
              - name: modules
                mountPath: /lib/modules
                readOnly: true
              - name: calico-run
                mountPath: /var/run/calico
              - name: calico-state
                mountPath: /var/lib/calico
              - name: policy-sync
                mountPath: /var/run/nodeagent
              - name: xtables-lock
                mountPath: /run/xtables.lock
        volumes:
          - name: config
            configMap:
              name: calico-config-920024b9ee
          - name: cni-plugin
            hostPath:
              path: /opt/cni/bin
              type: DirectoryOrCreate
          - name: cni
            hostPath:
              path: /etc/cni/net.d
              type: DirectoryOrCreate
          - name: modules
            hostPath:
              path: /lib/modules
          - name: calico-run
            hostPath:
              path: /var/run/calico
              type: DirectoryOrCreate
          - name: calico-state
            hostPath:
              path: /var/lib/calico
              type: DirectoryOrCreate
          - name: policy-sync
            hostPath:
              path: /var/run/nodeagent
              type: DirectoryOrCreate
          - name: xtables-lock
            hostPath:
              path: /run/xtables.lock
              type: FileOrCreate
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
      app.kubernetes.io/managed-by: weft
    annotations: {}
  spec:
    replicas: 1
    strategy:
      type: Recreate
    selector:
      matchLabels:
        k8s-app: calico-kube-controllers
    template:
      metadata:
        labels:
          k8s-app: calico-kube-controllers
      spec:
        hostNetwork: true
        serviceAccountName: calico-kube-controllers
        priorityClassName: system-cluster-critical
        nodeSelector:
          kubernetes.io/os: linux
        tolerations:
          - key: node-role.kubernetes.io/control-plane
            operator: Exists
            effect: NoSchedule
          - key: node-role.kubernetes.io/master
            operator: Exists
            effect: NoSchedule
          - key: node.kubernetes.io/not-ready
            operator: Exists
            effect: NoSchedule
          - key: node.kubernetes.io/network-unavailable
            operator: Exists
            effect: NoSchedule
          - key: node.cloudprovider.kubernetes.io/uninitialized
            operator: Exists
            effect: NoSchedule
          - key: CriticalAddonsOnly
            operator: Exists
            effect: NoSchedule
          - key: weft/unverified
            operator: Exists
            effect: NoSchedule
        containers:
          - name: calico-kube-controllers
            image: quay.io/calico/kube-controllers:v3.32.1
            env:
              - name: DATASTORE_TYPE
                value: kubernetes
              - name: ENABLED_CONTROLLERS
                value: node,loadbalancer
            startupProbe:
              exec:
                command:
                  - /usr/bin/check-status
                  - -r
              periodSeconds: 1
              timeoutSeconds: 10
              failureThreshold: 600
            readinessProbe:
              exec:
                command:
                  - /usr/bin/check-status
                  - -r
              periodSeconds: 10
              timeoutSeconds: 10
            livenessProbe:
              exec:
                command:
                  - /usr/bin/check-status
                  - -l
              periodSeconds: 10
              timeoutSeconds: 10
              failureThreshold: 6
            securityContext:
              allowPrivilegeEscalation: false
              seccompProfile:
                type: RuntimeDefault
              runAsNonRoot: true
              runAsUser: 999
              capabilities:
                drop:
                  - ALL
            envFrom:
              - configMapRef:
                  name: kubernetes-services-endpoint
                  optional: true
