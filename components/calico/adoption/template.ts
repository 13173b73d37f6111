// Reading and changing a calico-node that someone else installed, alone or in Canal.
import type { V1Container, V1Deployment } from "@kubernetes/client-node";
import { paths } from "../../../cluster/api/paths";
import type { Family } from "../../../cluster/cidr";
import { cniConfDir, systemNamespace } from "../../../cluster/names";
import { edit, interfaceMaker, parsed, positive } from "../../core/adoption/cni-config";
import { type FoundEtcd, readEndpoints } from "../../core/adoption/etcd";
import { Unadoptable, versionOf } from "../../core/adoption/reader";
import type { Document, Template } from "../../core/adoption/template";
import { defaultCniBinDir, type ObjectOf } from "../../core/kube/objects";
import { groupVariable, usesNativeCrds } from "../crds";
import type { Felix } from "../felix";
import type { CalicoFacts } from "../inspect";
import { controllersName, typhaName } from "../rbac";
import { supportedVersion } from "../versions";

export interface FoundNode {
  readonly version: string;
  readonly etcd: FoundEtcd | undefined;
  readonly backend: string;
  /** Calico, and not the Node's block, gives pods their addresses. */
  readonly ownsAddresses: boolean;
  readonly mtu: number | undefined;
  readonly cniBinDir: string;
  readonly confName: string;
  /** Felix's variables that are the same on every node. */
  readonly felix: Felix;
  readonly typhaReplicas: number;
  /** Files that the pod reads from its node and does not create. */
  readonly requiredHostFiles: readonly string[];
}

const typhaVariable = "FELIX_TYPHAK8SSERVICENAME";

function containerNamed(wanted: string, containers: readonly V1Container[]): V1Container {
  const found = containers.find(({ name }) => name === wanted);
  if (!found) throw new Unadoptable(`it has no container ${wanted}`);
  return found;
}

export const nodeIn = ({ pod }: Template): V1Container => containerNamed("calico-node", pod.containers);
export const installerIn = ({ containers }: Template): V1Container => containerNamed("install-cni", containers);

export function deploymentIn({ deployments }: Template, name: string): ObjectOf<"Deployment"> | undefined {
  return deployments.find(({ metadata }) => metadata?.name === name);
}

export function companionsAmong({ objects }: CalicoFacts): V1Deployment[] {
  return objects
    .filter(
      ({ collection, name }) =>
        collection === paths.deployments(systemNamespace) && [controllersName, typhaName].includes(name),
    )
    .map(({ object }) => object);
}

/** The installer prefers a file to the variable. Older Kubespray renders that file on each node. */
function cniConfigIn(template: Template): { document?: Document | undefined; onNode?: string | undefined } {
  const installer = installerIn(template);
  const path = template.variable(installer, "CNI_NETWORK_CONFIG_FILE");
  if (path === undefined) return { document: template.fileInVariable(installer, "CNI_NETWORK_CONFIG") };
  return { document: template.file(installer, path), onNode: template.hostPath(installer, path) };
}

function etcdIn(template: Template): { etcd: FoundEtcd | undefined; requiredHostFiles: string[] } {
  const node = nodeIn(template);
  if (template.variable(node, "DATASTORE_TYPE") === "kubernetes") return { etcd: undefined, requiredHostFiles: [] };
  const requiredHostFiles: string[] = [];
  const onNode = (variable: string, copy: string): string | undefined => {
    const path = template.variable(node, variable);
    const mounted = path && template.hostPath(node, path);
    if (mounted) requiredHostFiles.push(mounted);
    // The installer copies a Secret's credentials to the node, for the CNI plugin.
    return mounted ?? (path && `${cniConfDir}/calico-tls/etcd-${copy}`);
  };
  const files = {
    ca: onNode("ETCD_CA_CERT_FILE", "ca"),
    cert: onNode("ETCD_CERT_FILE", "cert"),
    key: onNode("ETCD_KEY_FILE", "key"),
  };
  return { etcd: { endpoints: readEndpoints(template.variable(node, "ETCD_ENDPOINTS")), files }, requiredHostFiles };
}

export function refuseNativeCrds(template: Template, inspected: CalicoFacts): void {
  const group = template.variable(nodeIn(template), groupVariable);
  if (etcdIn(template).etcd || !usesNativeCrds(inspected, [group])) return;
  throw new Unadoptable("it keeps its data in the native v3 CRDs of projectcalico.org, which Weft does not read");
}

function felixIn(template: Template): Felix {
  const node = nodeIn(template);
  const names = [...template.variables(node).keys()].map((name) => name.toUpperCase());
  return Object.fromEntries(
    names.flatMap((name) => {
      const value = template.variable(node, name);
      return name.startsWith("FELIX_") && value !== undefined ? [[name.slice("FELIX_".length), value]] : [];
    }),
  );
}

export function readNode(template: Template): FoundNode {
  const { namespace = "" } = template.daemonSet.metadata ?? {};
  if (namespace !== systemNamespace) {
    throw new Unadoptable(`it is in ${namespace}, where no manifest of Calico's puts it`);
  }
  const [node, installer] = [nodeIn(template), installerIn(template)];
  const { document, onNode } = cniConfigIn(template);
  const { etcd, requiredHostFiles } = etcdIn(template);
  const usesTypha = (template.variable(node, typhaVariable) ?? "none") !== "none";
  return {
    version: versionOf(node, supportedVersion),
    etcd,
    backend: template.variable(node, "CALICO_NETWORKING_BACKEND")?.toLowerCase() ?? "bird",
    ownsAddresses: template.variable(node, "USE_POD_CIDR") !== "true" && !document?.text.includes('"host-local"'),
    mtu: positive(interfaceMaker(parsed(document) ?? {}).mtu) ?? positive(template.variable(installer, "CNI_MTU")),
    cniBinDir: template.hostPath(installer, "/host/opt/cni/bin") ?? defaultCniBinDir,
    confName: template.variable(installer, "CNI_CONF_NAME") ?? "10-calico.conflist",
    felix: felixIn(template),
    typhaReplicas: usesTypha ? (deploymentIn(template, typhaName)?.spec?.replicas ?? 0) : 0,
    requiredHostFiles: [...(onNode ? [onNode] : []), ...requiredHostFiles],
  };
}

/** Returns whether the CNI configuration is where Weft can change it. */
export function setPodMtu(template: Template, mtu: number): boolean {
  const { document } = cniConfigIn(template);
  template.setVariable(installerIn(template), "CNI_MTU", String(mtu));
  return (
    document?.text.includes("__CNI_MTU__") === true || edit(document, (config) => (interfaceMaker(config).mtu = mtu))
  );
}

export function setVariables(template: Template, variables: Readonly<Record<string, string>>, prefix = ""): void {
  for (const [name, value] of Object.entries(variables)) template.setVariable(nodeIn(template), prefix + name, value);
}

export function setTypha(template: Template, from: number, replicas: number): void {
  const spec = deploymentIn(template, typhaName)?.spec;
  if (spec) spec.replicas = replicas;
  if (from === 0 || replicas === 0) {
    template.setVariable(nodeIn(template), typhaVariable, replicas > 0 ? typhaName : undefined);
  }
}

/** Also makes the readiness probe wait for the node's BGP sessions. */
export function startBgp(template: Template, families: readonly Family[]): void {
  const node = nodeIn(template);
  template.setVariable(node, "CALICO_NETWORKING_BACKEND", "bird");
  const check = node.readinessProbe?.exec;
  const dashes = check?.command?.includes("component") ? "--" : "-";
  const flags = families.map((family) => `${dashes}${family === 4 ? "bird" : "bird6"}-ready`);
  if (check) check.command = [...new Set([...(check.command ?? []), ...flags])];
}
