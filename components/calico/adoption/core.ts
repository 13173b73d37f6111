// The parts of an adopted agent that Calico and Canal have in common.
import { paths } from "../../../cluster/api/paths";
import { systemNamespace } from "../../../cluster/names";
import { etcdSettings } from "../../core/adoption/etcd";
import { type AdoptedAgent, refuseInapplicable } from "../../core/adoption/plan";
import { accountOf, addedRbac, type Template } from "../../core/adoption/template";
import { stableJson } from "../../core/kube/encoding";
import { inSystem, type KubeObject, type NamespacedName, type ObjectOf, serviceAccount } from "../../core/kube/objects";
import type { Settings } from "../../core/plan/agent";
import { mtuEffects } from "../../core/rollout/messages";
import { type Core, coreOf } from "../core";
import { crdsFor } from "../crds";
import { typha, typhaObjects } from "../deployments";
import type { Felix } from "../felix";
import { controllersChange, typhaChange } from "../global";
import type { CalicoContext } from "../inspect";
import { checkDataPlane } from "../nftables";
import { isCombined } from "../programs";
import { cniAccount, cniRules, controllerRules, controllersName, nodeRules, typhaName, typhaRules } from "../rbac";
import type { CoreSettings } from "../settings";
import { deploymentIn, type FoundNode, setPodMtu, setTypha, setVariables } from "./template";
import { newImages, setVersion } from "./version";

type Parts = Required<
  Pick<AdoptedAgent, "before" | "settings" | "objects" | "globals" | "originals" | "requiredHostFiles">
> &
  Pick<AdoptedAgent, "name" | "section" | "template" | "effects" | "crds" | "liveObjects">;

function settingsOf(
  node: Pick<Core, "version" | "mtu" | "cniBinDir" | "typhaReplicas">,
  etcd: Core["etcd"] | FoundNode["etcd"],
): Settings {
  const { version, mtu, cniBinDir, typhaReplicas } = node;
  return {
    version,
    ...(mtu && { mtu: String(mtu) }),
    cniBinDir,
    ...etcdSettings(etcd),
    ...(typhaReplicas > 0 && { typha: String(typhaReplicas) }),
  };
}

/** A setting that the stack leaves out stays as found. */
export function adoptedCore(
  name: string,
  template: Template,
  given: CoreSettings,
  found: FoundNode,
  context: CalicoContext,
): Core {
  const core = coreOf(name, template.daemonSet.metadata?.name ?? "", given, context, settingsOf(found, found.etcd));
  const felix = { ...found.felix, ...given.felix };
  return { ...core, felix, mtu: given.mtu ?? found.mtu };
}

function changedFelix({ felix }: Core, found: FoundNode): Felix {
  return Object.fromEntries(Object.entries(felix).filter(([name, value]) => found.felix[name] !== value));
}

function change(template: Template, core: Core, found: FoundNode, context: CalicoContext): void {
  if (core.version !== found.version) setVersion(template, found.version, core.version, context);
  if (core.typhaReplicas !== found.typhaReplicas) setTypha(template, found.typhaReplicas, core.typhaReplicas);
  if (core.mtu && core.mtu !== found.mtu && !setPodMtu(template, core.mtu)) {
    const reason = `The adopted ${core.name} reads its CNI configuration from a file on each node.`;
    refuseInapplicable("mtu", reason, context);
  }
  setVariables(template, changedFelix(core, found), "FELIX_");
}

function accountIn(deployment: ObjectOf<"Deployment">): NamespacedName {
  return inSystem(deployment.spec?.template.spec?.serviceAccountName ?? "default");
}

/** Before 3.26, and in Canal, the CNI plugin has the node's account. */
function rbacFor(template: Template, core: Core, { ownsAddresses }: FoundNode): Record<string, KubeObject> {
  const [controllers, ownTypha] = [deploymentIn(template, controllersName), deploymentIn(template, typhaName)];
  const forCni = cniRules(core, ownsAddresses);
  return {
    ...addedRbac("calico-node", accountOf(template), [...nodeRules(core, ownsAddresses), ...forCni]),
    "cni-account": serviceAccount(inSystem(cniAccount)),
    ...addedRbac(cniAccount, inSystem(cniAccount), forCni),
    ...(controllers && addedRbac(controllersName, accountIn(controllers), controllerRules(core))),
    ...(ownTypha && addedRbac(typhaName, accountIn(ownTypha), typhaRules)),
  };
}

/** The API paths of what the usual manifests have besides the workloads, their roles and their bindings. */
function originalsOf(template: Template): string[] {
  const accounts = [accountOf(template), inSystem(cniAccount), ...template.deployments.map(accountIn)];
  return [
    ...new Set(accounts.map(({ namespace, name }) => paths.serviceAccounts(namespace, name))),
    paths.services(systemNamespace, typhaName),
    ...[controllersName, typhaName].map((name) => paths.disruptionBudgets(systemNamespace, name)),
  ];
}

/** Also edits `template` to match the stack. */
export function adoptedParts(
  template: Template,
  core: Core,
  given: CoreSettings,
  found: FoundNode,
  context: CalicoContext,
): Parts {
  const images = newImages(template, found.version, core.version);
  change(template, core, found, context);
  checkDataPlane(core, context);
  const [controllers, adoptedTypha] = [deploymentIn(template, controllersName), deploymentIn(template, typhaName)];
  const felix = changedFelix(core, found);
  return {
    name: core.name,
    section: "network",
    template,
    before: settingsOf(found, found.etcd),
    settings: { ...settingsOf(core, core.etcd), ...(Object.keys(felix).length > 0 && { felix: stableJson(felix) }) },
    effects: (from) => [
      ...mtuEffects(from, core.mtu),
      ...(images.length > 0 && !isCombined(from.version ?? found.version)
        ? [`its new images are ${images.join(" and ")}`]
        : []),
    ],
    liveObjects: context.inspected.objects,
    crds: crdsFor(core, given.crds, context),
    objects: {
      ...(core.version !== found.version && rbacFor(template, core, found)),
      ...(controllers && { controllers }),
      ...(adoptedTypha ? { typha: adoptedTypha } : core.typhaReplicas > 0 && { typha: typha(core), ...typhaObjects() }),
    },
    globals: [
      typhaChange(core, context, adoptedTypha),
      ...(controllers ? [controllersChange(core, false, controllers)] : []),
    ],
    originals: originalsOf(template),
    requiredHostFiles: found.requiredHostFiles,
  };
}
