# kube-proxy on its way from iptables to nftables: w1 has passed, and the run was killed with w2 in flight.
# As release 0.1.0 wrote it. Clusters hold this, so never edit it: a new format gets a new file.
/api/v1/nodes/cp1:
  metadata:
    name: cp1
    labels:
      kubernetes.io/os: linux
      kubernetes.io/arch: amd64
      node-role.kubernetes.io/control-plane: ""
    annotations:
      weft/probed-kube-proxy: 1cdb1572e2/uid-kube-proxy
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
        status: "True"
    nodeInfo:
      kubeletVersion: v1.34.3
/api/v1/nodes/w3:
  metadata:
    name: w3
    labels:
      kubernetes.io/os: linux
      kubernetes.io/arch: amd64
    annotations:
      weft/probed-kube-proxy: 1cdb1572e2/uid-kube-proxy
  spec:
    podCIDRs:
      - 10.244.4.0/24
  status:
    addresses:
      - type: InternalIP
        address: 192.0.2.4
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
    journal.json: '{"behind":[{"node":"cp1","mode":"iptables"},{"node":"w2","mode":"iptables"},{"node":"w3","mode":"iptables"}],"rollout":{"id":"5787be82","origin":{"apiVersion":"apps/v1","kind":"DaemonSet","metadata":{"name":"kube-proxy","namespace":"kube-system","labels":{"k8s-app":"kube-proxy","app.kubernetes.io/managed-by":"weft","weft/agent":"kube-proxy"},"annotations":{"weft/revision":"1cdb1572e2","weft/settings":"{\"image\":\"example.com/kube-proxy:v1.34.3\",\"mode\":\"iptables\"}","pulumi.com/patchFieldManager":"weft","pulumi.com/patchForce":"true","pulumi.com/skipAwait":"true"}},"spec":{"selector":{"matchLabels":{"k8s-app":"kube-proxy"}},"template":{"metadata":{"labels":{"k8s-app":"kube-proxy"}},"spec":{"containers":[{"name":"kube-proxy","image":"example.com/kube-proxy:v1.34.3","command":["kube-proxy","--config=/etc/proxy/config.conf"],"volumeMounts":[{"name":"config","mountPath":"/etc/proxy"}]}],"tolerations":[{"operator":"Exists"}],"volumes":[{"name":"config","configMap":{"name":"kube-proxy"}}]}},"updateStrategy":{"type":"OnDelete"}}},"originWasEdited":false,"templates":{"1cdb1572e2":{"metadata":{"labels":{"k8s-app":"kube-proxy"}},"spec":{"containers":[{"name":"kube-proxy","image":"example.com/kube-proxy:v1.34.3","command":["kube-proxy","--config=/etc/proxy/config.conf"],"volumeMounts":[{"name":"config","mountPath":"/etc/proxy"}]}],"tolerations":[{"operator":"Exists"}],"volumes":[{"name":"config","configMap":{"name":"kube-proxy"}}]}}},"behindBefore":[],"target":"3402c9f0d1","move":{"removes":false,"files":[],"provenByTraffic":true,"mode":"nftables","check":{"purpose":"change to mode nftables","containers":[{"name":"script","image":"docker.io/library/busybox:1.37.0","command":["sh","-c","nsenter -t 1 -m -- \"$$@\" >/dev/termination-log 2>&1","enter-host","sh","-c","#!/bin/sh\nset -u\nproc=$$1 mode=$$2 scheduler=$$3\n\nrefuse() {\n  echo \"$$1\"\n  exit 1\n}\n\ncase $$mode in\n  ipvs)\n    modprobe -a ip_vs \"ip_vs_$$scheduler\" 2>/dev/null || modules=missing\n    [ -e \"$$proc/net/ip_vs\" ] || refuse \"the kernel lacks IPVS (module ip_vs)\"\n    if [ -n \"$${modules:-}\" ] && grep -q ''^ip_vs '' \"$$proc/modules\" 2>/dev/null; then\n      grep -q \"^ip_vs_$$scheduler \" \"$$proc/modules\" || refuse \"the kernel lacks the IPVS scheduler ip_vs_$$scheduler\"\n    fi\n    ;;\n  nftables)\n    IFS=.- read -r major minor _ <\"$$proc/sys/kernel/osrelease\"\n    [ $$((major * 1000 + minor)) -ge 5013 ] || refuse \"nftables mode needs Linux 5.13, and this is $$major.$$minor\"\n    ;;\nesac\n\nif [ \"$$mode\" != iptables ] && grep -qE ''^(TCP|UDP|SCTP|FWM) '' \"$$proc/net/ip_vs\" 2>/dev/null; then\n  grep -q ''^ *kube-ipvs0:'' \"$$proc/net/dev\" ||\n    refuse \"something else, such as keepalived or kube-vip, has IPVS virtual servers here, which kube-proxy would delete\"\nfi\n","weft","/proc","nftables","rr"]},{"name":"tool","image":"example.com/kube-proxy:v1.34.3","command":["nft","--check","add","table","ip","weft-check"],"volumeMounts":[{"name":"lib-modules","mountPath":"/lib/modules","readOnly":true},{"name":"xtables-lock","mountPath":"/run/xtables.lock"}]}],"volumes":[{"name":"lib-modules","hostPath":{"path":"/lib/modules"}},{"name":"xtables-lock","hostPath":{"path":"/run/xtables.lock","type":"FileOrCreate"}}]},"clear":{}},"baselines":[{"node":"cp1","failed":["start"]},{"node":"w1","failed":[]},{"node":"w2","failed":["dns"]},{"node":"w3","failed":["pod/4","service/4","api/4"]}],"labelled":[],"moved":[{"node":"w1","mode":"iptables","hash":"1cdb1572e2"},{"node":"w2","mode":"iptables","hash":"1cdb1572e2"}],"inFlight":["w2"],"soaking":[]}}'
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
