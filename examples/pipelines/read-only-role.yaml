# What `pulumi preview`, `weft status`, `weft images` and `weft import` read, with any plugin.
# It writes nothing, and reads no Secret and no log.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: weft-reader
  namespace: kube-system
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: weft-reader
rules:
  # The UID of kube-system is the cluster's identity.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list]
  # Which hosts have joined, their ranges, and what each has passed.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  # The control plane's flags, and the revision that each agent's pod runs.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  # kubeadm's settings, Weft's records, and the config of a plugin, which may be in any namespace.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list]
  # The address of the API's Service, and Typha's.
  - apiGroups: [""]
    resources: [services]
    verbs: [get]
  # The Service range.
  - apiGroups: [networking.k8s.io]
    resources: [servicecidrs]
    resourceNames: [kubernetes]
    verbs: [get]
  # The agents, any other plugin, and Calico's controllers and Typha.
  - apiGroups: [apps]
    resources: [daemonsets, deployments]
    verbs: [get, list]
  # `weft status`: who holds Weft's lock.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [weft]
    verbs: [get]
  # Calico and Canal: whether their CRDs suit the version.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
  # Calico and Canal: the settings that all nodes share.
  - apiGroups: [crd.projectcalico.org]
    resources: [ippools, bgppeers, bgpconfigurations, felixconfigurations]
    verbs: [list]
  # A migration: what it does to policies.
  - apiGroups: [networking.k8s.io, crd.projectcalico.org]
    resources: [networkpolicies]
    verbs: [list]
  - apiGroups: [crd.projectcalico.org]
    resources: [globalnetworkpolicies]
    verbs: [list]
  - apiGroups: [cilium.io]
    resources: [ciliumnetworkpolicies, ciliumclusterwidenetworkpolicies]
    verbs: [list]
  # Whether an agent's account is still there.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get]
  # Whether an agent has lost or gained a permission.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, roles]
    verbs: [get]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings, rolebindings]
    verbs: [get, list]
  # The budgets of Calico's Deployments.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: weft-reader
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: weft-reader
subjects:
  - kind: ServiceAccount
    name: weft-reader
    namespace: kube-system
