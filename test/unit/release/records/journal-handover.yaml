# kube-proxy taking over from a systemd unit, stopped after w1.
# As release 0.1.0 wrote it. Clusters hold this, so never edit it: a new format gets a new file.
/api/v1/nodes/cp1:
  metadata:
    name: cp1
    labels:
      kubernetes.io/os: linux
      kubernetes.io/arch: amd64
      node-role.kubernetes.io/control-plane: ""
      weft/runs-kube-proxy: "false"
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
/api/v1/nodes/w1:
  metadata:
    name: w1
    labels:
      kubernetes.io/os: linux
      kubernetes.io/arch: amd64
      weft/runs-kube-proxy: "true"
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
/api/v1/nodes/w2:
  metadata:
    name: w2
    labels:
      kubernetes.io/os: linux
      kubernetes.io/arch: amd64
      weft/runs-kube-proxy: "false"
    annotations: {}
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
    journal.json: '{"behind":[{"node":"cp1","mode":""},{"node":"w2","mode":""}],"rollout":{"id":"ebe98c98","originWasEdited":false,"templates":{},"behindBefore":[],"target":"22205cc158","move":{"removes":false,"handover":{"unit":"kube-proxy.service","label":"weft/runs-kube-proxy"},"files":[],"provenByTraffic":true,"mode":"iptables","check":{"purpose":"change to mode iptables","containers":[{"name":"script","image":"docker.io/library/busybox:1.37.0","command":["sh","-c","nsenter -t 1 -m -- \"$$@\" >/dev/termination-log 2>&1","enter-host","sh","-c","#!/bin/sh\nset -u\nproc=$$1 mode=$$2 scheduler=$$3\n\nrefuse() {\n  echo \"$$1\"\n  exit 1\n}\n\ncase $$mode in\n  ipvs)\n    modprobe -a ip_vs \"ip_vs_$$scheduler\" 2>/dev/null || modules=missing\n    [ -e \"$$proc/net/ip_vs\" ] || refuse \"the kernel lacks IPVS (module ip_vs)\"\n    if [ -n \"$${modules:-}\" ] && grep -q ''^ip_vs '' \"$$proc/modules\" 2>/dev/null; then\n      grep -q \"^ip_vs_$$scheduler \" \"$$proc/modules\" || refuse \"the kernel lacks the IPVS scheduler ip_vs_$$scheduler\"\n    fi\n    ;;\n  nftables)\n    IFS=.- read -r major minor _ <\"$$proc/sys/kernel/osrelease\"\n    [ $$((major * 1000 + minor)) -ge 5013 ] || refuse \"nftables mode needs Linux 5.13, and this is $$major.$$minor\"\n    ;;\nesac\n\nif [ \"$$mode\" != iptables ] && grep -qE ''^(TCP|UDP|SCTP|FWM) '' \"$$proc/net/ip_vs\" 2>/dev/null; then\n  grep -q ''^ *kube-ipvs0:'' \"$$proc/net/dev\" ||\n    refuse \"something else, such as keepalived or kube-vip, has IPVS virtual servers here, which kube-proxy would delete\"\nfi\n","weft","/proc","iptables","rr"]},{"name":"tool","image":"registry.k8s.io/kube-proxy:v1.34.3","command":["iptables","--wait","--table","nat","--list-rules","POSTROUTING"],"volumeMounts":[{"name":"lib-modules","mountPath":"/lib/modules","readOnly":true},{"name":"xtables-lock","mountPath":"/run/xtables.lock"}]}],"volumes":[{"name":"lib-modules","hostPath":{"path":"/lib/modules"}},{"name":"xtables-lock","hostPath":{"path":"/run/xtables.lock","type":"FileOrCreate"}}]},"clear":{"ipvs":{"purpose":"clear the earlier mode''s rules","containers":[{"name":"tool","image":"registry.k8s.io/kube-proxy:v1.34.3","command":["kube-proxy","--cleanup"],"volumeMounts":[{"name":"lib-modules","mountPath":"/lib/modules","readOnly":true},{"name":"xtables-lock","mountPath":"/run/xtables.lock"}]}],"volumes":[{"name":"lib-modules","hostPath":{"path":"/lib/modules"}},{"name":"xtables-lock","hostPath":{"path":"/run/xtables.lock","type":"FileOrCreate"}}]}}},"baselines":[{"node":"cp1","failed":[]},{"node":"w1","failed":[]},{"node":"w2","failed":[]}],"labelled":["cp1","w1","w2"],"moved":[{"node":"w1","mode":"","label":"false"}],"inFlight":[],"soaking":[]}}'
/api/v1/namespaces/kube-system/configmaps/kube-proxy-f88a5b65b2:
  apiVersion: v1
  kind: ConfigMap
  metadata:
    namespace: kube-system
    name: kube-proxy-f88a5b65b2
    labels:
      app.kubernetes.io/managed-by: weft
      weft/agent: kube-proxy
    annotations:
      pulumi.com/patchFieldManager: weft
      pulumi.com/patchForce: "true"
      pulumi.com/skipAwait: "true"
  data:
    config.conf: |
      apiVersion: kubeproxy.config.k8s.io/v1alpha1
      clientConnection:
        kubeconfig: /var/lib/kube-proxy/kubeconfig.conf
      clusterCIDR: 10.244.0.0/16
      kind: KubeProxyConfiguration
      mode: iptables
    kubeconfig.conf: |
      apiVersion: v1
      clusters:
        - cluster:
            certificate-authority: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt
            server: https://192.0.2.1:6443
          name: default
      contexts:
        - context:
            cluster: default
            user: default
          name: default
      current-context: default
      kind: Config
      users:
        - name: default
          user:
            tokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
  immutable: true
/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy:
  apiVersion: apps/v1
  kind: DaemonSet
  metadata:
    namespace: kube-system
    name: kube-proxy
    labels:
      k8s-app: kube-proxy
      app.kubernetes.io/managed-by: weft
      weft/agent: kube-proxy
    annotations:
      weft/revision: 22205cc158
      weft/settings: '{"handoverLabel":"weft/runs-kube-proxy","image":"registry.k8s.io/kube-proxy:v1.34.3","mode":"iptables","server":"https://192.0.2.1:6443"}'
      pulumi.com/patchFieldManager: weft
      pulumi.com/patchForce: "true"
      pulumi.com/skipAwait: "true"
      weft/generation: "1"
    uid: uid-kube-proxy
    generation: 1
  spec:
    selector:
      matchLabels:
        k8s-app: kube-proxy
    template:
      metadata:
        labels:
          k8s-app: kube-proxy
        annotations:
          weft/revision: 22205cc158
      spec:
        hostNetwork: true
        priorityClassName: system-node-critical
        nodeSelector:
          kubernetes.io/os: linux
        tolerations:
          - operator: Exists
        serviceAccountName: kube-proxy
        containers:
          - name: kube-proxy
            image: registry.k8s.io/kube-proxy:v1.34.3
            command:
              - /usr/local/bin/kube-proxy
              - --config=/var/lib/kube-proxy/config.conf
              - --hostname-override=$(NODE_NAME)
            env:
              - name: NODE_NAME
                valueFrom:
                  fieldRef:
                    fieldPath: spec.nodeName
            securityContext:
              privileged: true
            volumeMounts:
              - name: kube-proxy
                mountPath: /var/lib/kube-proxy
              - name: lib-modules
                mountPath: /lib/modules
                readOnly: true
              - name: xtables-lock
                mountPath: /run/xtables.lock
        volumes:
          - name: kube-proxy
            configMap:
              name: kube-proxy-f88a5b65b2
          - name: lib-modules
            hostPath:
              path: /lib/modules
          - name: xtables-lock
            hostPath:
              path: /run/xtables.lock
              type: FileOrCreate
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
                - matchExpressions:
                    - key: weft/runs-kube-proxy
                      operator: NotIn
                      values:
                        - "false"
    updateStrategy:
      type: OnDelete
  status:
    observedGeneration: 1
