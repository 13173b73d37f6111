// What each part of Calico may do. calico-node has what any version needs to run, since a rollout mixes versions.
import type { V1PolicyRule } from "@kubernetes/client-node";
import {
  clusterRole,
  clusterRoleBinding,
  inSystem,
  type KubeObject,
  roleBinding,
  serviceAccount,
} from "../core/kube/objects";
import type { Core } from "./core";
import { calicoGroup, policyGroup } from "./crds";
import { isAtLeast } from "./versions";

export const cniAccount = "calico-cni-plugin";
export const controllersName = "calico-kube-controllers";
export const typhaName = "calico-typha";

const follow = "get list watch";
const manage = "get list create update delete";
const addressKinds = "blockaffinities ipamblocks ipamhandles";
const policyKinds = "globalnetworkpolicies networkpolicies stagedglobalnetworkpolicies stagednetworkpolicies";

function rule(group: string, resources: string, verbs: string, ...resourceNames: string[]): V1PolicyRule {
  const named = resourceNames.length > 0 && { resourceNames };
  return { apiGroups: [group], resources: resources.split(" "), verbs: verbs.split(" "), ...named };
}

/** All that Felix and BIRD's configuration are computed from. */
const syncing = [
  rule("", "pods namespaces nodes services", follow),
  rule("", "serviceaccounts", "list watch"),
  rule("networking.k8s.io", "networkpolicies", "list watch"),
  rule(policyGroup, "adminnetworkpolicies baselineadminnetworkpolicies clusternetworkpolicies", "list watch"),
  rule("kubevirt.io", "virtualmachineinstancemigrations", "list watch"),
  rule(calicoGroup, "bgpconfigurations bgpfilters bgppeers blockaffinities ipamblocks ippools ipreservations", follow),
  rule(calicoGroup, "caliconodestatuses clusterinformations felixconfigurations hostendpoints tiers", follow),
  rule(calicoGroup, `${policyKinds} stagedkubernetesnetworkpolicies globalnetworksets networksets`, follow),
  // Only to make sure that no Calico 2.x has been here.
  rule(calicoGroup, "globalfelixconfigs", "get"),
];

/** Whichever component starts first creates these objects. */
const initialising = [
  rule(calicoGroup, "clusterinformations", "get create update"),
  rule(calicoGroup, "tiers", "get create"),
];

/** To find Typha, and the Services that BGP advertises. */
const findingEndpoints = [rule("", "endpoints", follow), rule("discovery.k8s.io", "endpointslices", "list watch")];

const assigningAddresses = [
  rule(calicoGroup, addressKinds, manage),
  rule(calicoGroup, "ipamconfigs", "get create"),
  rule(calicoGroup, "ippools ipreservations", "get list"),
];

export function nodeRules({ etcd, version }: Core, ownsAddresses: boolean): V1PolicyRule[] {
  const common = [
    rule("", "serviceaccounts/token", "create", cniAccount),
    // To tell which installer made the cluster.
    rule("", "configmaps", "get", "kubeadm-config", "full-cluster-state"),
  ];
  if (etcd) {
    const routing = [rule("", "nodes/status", "patch"), rule("", "services", "list watch"), ...findingEndpoints];
    return [...common, rule("", "nodes", "get"), ...(ownsAddresses ? routing : [])];
  }
  return [
    ...common,
    rule("", "nodes/status", "patch update"),
    ...findingEndpoints,
    ...syncing,
    ...initialising,
    rule(calicoGroup, "felixconfigurations", "create update"),
    // From 3.32 a node that finds no default one, and cannot create it, does not start.
    rule(calicoGroup, "bgpconfigurations", "create"),
    rule(calicoGroup, "caliconodestatuses", "update"),
    // The subresource exists from 3.33. A node that may not write it only fails to answer a CalicoNodeStatus.
    ...(isAtLeast(version, 33) ? [rule(calicoGroup, "caliconodestatuses/status", "update")] : []),
    // A tunnel's address comes from a pool.
    ...(ownsAddresses ? assigningAddresses : []),
  ];
}

export function cniRules({ etcd }: Core, ownsAddresses: boolean): V1PolicyRule[] {
  const common = [rule("", "pods nodes namespaces", "get")];
  if (etcd) return common;
  return [
    ...common,
    rule("", "pods/status", "patch"),
    rule(calicoGroup, "clusterinformations", "get"),
    ...(ownsAddresses
      ? [...assigningAddresses, rule("kubevirt.io", "virtualmachines virtualmachineinstances", "get")]
      : []),
  ];
}

export function controllerRules({ etcd, version }: Core): V1PolicyRule[] {
  const renamesPolicies = isAtLeast(version, 32);
  const common = [
    rule("", "pods nodes namespaces", follow),
    // kube-controllers gives addresses to Services of type LoadBalancer, if a pool is meant for that.
    ...(isAtLeast(version, 30) ? [rule("", "services services/status", `${follow} update`)] : []),
    ...(renamesPolicies ? [rule("apps", "daemonsets", "get", "calico-node")] : []),
    // kube-controllers watches for a CRD that Weft never creates, and would log every denied request.
    ...(isAtLeast(version, 32) ? [rule("apiextensions.k8s.io", "customresourcedefinitions", "list watch")] : []),
  ];
  if (etcd) {
    return [...common, rule("", "serviceaccounts", follow), rule("networking.k8s.io", "networkpolicies", "list watch")];
  }
  return [
    ...common,
    ...initialising,
    rule(calicoGroup, `${addressKinds} hostendpoints`, `${manage} watch`),
    rule(calicoGroup, "ipamconfigs", `${follow} create`),
    rule(calicoGroup, "clusterinformations ippools", "list watch"),
    rule(calicoGroup, "ipreservations", isAtLeast(version, 33) ? "list watch" : "list"),
    rule(calicoGroup, "kubecontrollersconfigurations", `${follow} create update`),
    ...(renamesPolicies
      ? [
          rule(calicoGroup, "kubecontrollersconfigurations/status", "update"),
          rule(calicoGroup, policyKinds, `${manage} watch`),
          rule("kubevirt.io", "virtualmachines virtualmachineinstances", follow),
        ]
      : []),
  ];
}

function grant(key: string, role: string, account: string, rules: V1PolicyRule[]): Record<string, KubeObject> {
  return {
    [`${key}-account`]: serviceAccount(inSystem(account)),
    [`${key}-role`]: clusterRole(role, rules),
    [`${key}-binding`]: clusterRoleBinding(role === account ? role : "canal-calico", role, inSystem(account)),
  };
}

/** @param ownsAddresses Calico, and not Flannel, gives pods their addresses. */
export function rbacObjects(core: Core, ownsAddresses: boolean): Record<string, KubeObject> {
  return {
    ...grant("node", "calico-node", core.place.name, nodeRules(core, ownsAddresses)),
    ...grant("cni", cniAccount, cniAccount, cniRules(core, ownsAddresses)),
    ...grant("controllers", controllersName, controllersName, controllerRules(core)),
  };
}

export const typhaRules = [...syncing, ...initialising, ...findingEndpoints];
export const typhaRbac = grant("typha", typhaName, typhaName, typhaRules);

/** OpenShift admits a pod to the host's network only if its account may use this constraint. */
export function securityConstraintGrant({ place, typhaReplicas }: Core): Record<string, KubeObject> {
  const name = "calico-scc-privileged";
  const accounts = [place.name, controllersName, ...(typhaReplicas > 0 ? [typhaName] : [])];
  return {
    "scc-role": clusterRole(name, [rule("security.openshift.io", "securitycontextconstraints", "use", "privileged")]),
    "scc-binding": roleBinding(inSystem(name), name, accounts.map(inSystem)),
  };
}
