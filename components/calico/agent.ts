// The parts of an agent that Calico and Canal have in common.
import { join } from "node:path";
import { cniConfDir } from "../../cluster/names";
import { retiredSuffix } from "../../cluster/nodes/host-jobs";
import type { Cutover } from "../../cluster/state/change";
import { hostScript } from "../../cluster/state/job";
import { settingPath } from "../core/config/diagnostics";
import { stableJson } from "../core/kube/encoding";
import { defaultCniBinDir, fieldEnv } from "../core/kube/objects";
import { type Agent, restartOrHandover, type Settings } from "../core/plan/agent";
import { datastoreSettings, immutableDatastore } from "../core/plan/datastore";
import { isHandingOver } from "../core/rollout/live-state";
import { mtuEffects } from "../core/rollout/messages";
import type { Core } from "./core";
import { crdsFor } from "./crds";
import { controllers, typha, typhaObjects } from "./deployments";
import { controllersChange, namespaceChange, typhaChange } from "./global";
import type { CalicoContext } from "./inspect";
import { checkDataPlane } from "./nftables";
import { securityConstraintGrant } from "./rbac";
import type { CoreSettings } from "./settings";

type Parts = Required<Pick<Agent, "settings" | "immutable" | "objects" | "globals" | "hostFiles">> &
  Pick<Agent, "name" | "section" | "effects" | "strategy" | "crds" | "liveObjects">;

const oldConfigurations = ["10-calico.conf", "10-canal.conf"].map((name) => `${cniConfDir}/${name}`);

export function isInCutover(name: string, { handover }: CoreSettings, { facts }: CalicoContext): boolean {
  return handover !== undefined && isHandingOver(facts, name);
}

function cutoverOf(
  { etcd }: Core,
  { handover }: CoreSettings,
  { rollout, diagnostics }: CalicoContext,
): Cutover | undefined {
  if (!handover) return undefined;
  if (!("unit" in handover)) {
    const path = settingPath("network", "handover", "staticPod");
    diagnostics.refuse({ path, reason: "Calico takes over only from a systemd unit.", remedy: "Give `unit`." });
    return undefined;
  }
  const args = [handover.unit, "/proc", "/var/lib/calico/nodename", etcd ? "keep" : "require"];
  const script = hostScript(rollout.probe.image, join(__dirname, "old-calico.sh"), [...args, ...oldConfigurations]);
  const env = [fieldEnv("NODE_NAME", "spec.nodeName")];
  return {
    prepare: { purpose: `take over from ${handover.unit}`, containers: [{ ...script, env }] },
    files: oldConfigurations,
  };
}

function settingsOf({ version, mtu, cniBinDir, etcd, felix, typhaReplicas }: Core, given: CoreSettings): Settings {
  return {
    version,
    ...(mtu && { mtu: String(mtu) }),
    ...(cniBinDir !== defaultCniBinDir && { cniBinDir }),
    ...datastoreSettings(etcd),
    ...(typhaReplicas > 0 && { typha: String(typhaReplicas) }),
    ...(given.felix && Object.keys(given.felix).length > 0 && { felix: stableJson(given.felix) }),
    ...(felix.NFTABLESMODE?.toLowerCase() === "enabled" && { rules: "nftables" }),
  };
}

export function commonParts(core: Core, given: CoreSettings, context: CalicoContext): Parts {
  const { handover } = given;
  const { isOpenShift, objects: liveObjects } = context.inspected;
  const cutover = cutoverOf(core, given, context);
  checkDataPlane(core, context);
  return {
    name: core.name,
    section: "network",
    settings: settingsOf(core, given),
    immutable: immutableDatastore,
    effects: (from) => mtuEffects(from, core.mtu),
    strategy: restartOrHandover(handover && { ...handover, usualLabel: "projectcalico.org/ds-ready" }, cutover),
    hostFiles: cutover?.files.flatMap((file) => [file, `${file}${retiredSuffix}`]) ?? [],
    liveObjects,
    crds: crdsFor(core, given.crds, context),
    objects: {
      controllers: controllers(core),
      ...(core.typhaReplicas > 0 && { typha: typha(core), ...typhaObjects() }),
      ...(isOpenShift && securityConstraintGrant(core)),
    },
    globals: [
      ...(isOpenShift ? [namespaceChange] : []),
      typhaChange(core, context),
      controllersChange(core, isInCutover(core.name, given, context)),
    ],
  };
}
