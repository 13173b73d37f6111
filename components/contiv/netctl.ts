// The steps that bring netmaster's forwarding mode and networks to what the stack says.
import { join } from "node:path";
import { familyOf } from "../../cluster/cidr";
import { endpointAt } from "../../cluster/endpoint";
import { managedByWeft } from "../../cluster/names";
import { findConfigMap } from "../../cluster/state/facts";
import { isControlPlane, namesOf } from "../../cluster/state/nodes";
import { listOf } from "../../cluster/wording";
import { settingPath } from "../core/config/diagnostics";
import { configMap, type ObjectOf, withMetadata } from "../core/kube/objects";
import { type Arguments, type HostScript, words } from "../core/ssh/invocation";
import type { Login } from "../core/ssh/logins";
import { liveStateIn, type ContivContext } from "./inspect";
import { netctlDir, places, ports } from "./names";
import { allOf, keyOf, liveOf, type Network, type Networks } from "./networks";

export type NetctlStep = "netmaster" | "mode" | "contivh1" | "default-net" | "networks";

interface NetctlWork {
  /** The control planes to try, in turn. */
  readonly logins: readonly [Login, ...Login[]];
  readonly scripts: Readonly<Record<NetctlStep, HostScript | undefined>>;
}

export interface NetctlPlan {
  /** All steps are due or none is. Each reads before it writes. */
  readonly work: NetctlWork | undefined;
  /** The mode and networks that the steps last applied, for a run that cannot ask netmaster. */
  readonly record: ObjectOf<"ConfigMap">;
}

/** Time for the last request to time out. */
const spareSeconds = 60;

function argumentFor({ tenantName, networkName, nwType, encap, pktTag = 0, subnet, gateway, yields }: Network): string {
  return [tenantName, networkName, nwType, encap, pktTag, subnet, gateway, ...(yields ? ["yields"] : [])].join(" ");
}

function netctlScripts(
  mode: string,
  { infra, pods, further }: Networks,
  { addresses, timeout }: { readonly addresses: readonly string[]; readonly timeout: number },
): NetctlWork["scripts"] {
  const netmaster = ["127.0.0.1", ...addresses].map((address) => `http://${endpointAt(address, ports.netmaster)}`);
  const script = (args: Arguments): HostScript => ({
    file: join(__dirname, "netctl.sh"),
    args: words({ netctl: `${netctlDir}/netctl`, netmaster, patience: timeout, ...args }),
    input: "",
    timeoutSeconds: timeout + spareSeconds + further.length,
  });
  return {
    netmaster: script({}),
    mode: script({ mode }),
    contivh1: script({ network: argumentFor(infra) }),
    "default-net": script({ network: argumentFor(pods) }),
    networks: further.length > 0 ? script({ network: further.map(argumentFor) }) : undefined,
  };
}

/** Describes the work for the preview. Empty if nothing is due. */
function whatIsDue(mode: string, networks: Networks, wanted: string, context: ContivContext): string[] {
  const { facts, inspected, diagnostics } = context;
  const liveState = liveStateIn(inspected);
  const named = (network: Network): string => `${keyOf(network)} (${network.subnet})`;
  if (liveState) {
    const lacking = allOf(networks).filter((network) => !liveOf(network, liveState));
    return [
      ...(liveState.mode === mode
        ? []
        : [`changes the forwarding mode ${liveState.mode} → ${mode}, which restarts netmaster and netplugin`]),
      ...(lacking.length > 0 ? [`creates ${listOf(lacking.map(named))}`] : []),
    ];
  }
  if (inspected.netmaster === "unready") {
    diagnostics.skip("Contiv's mode and networks", "no netmaster is Ready; each step of the run reads them first");
  } else {
    diagnostics.skip(
      "Contiv's mode and networks",
      `that takes permission to get pods/proxy, and port ${ports.netmaster} open to the API server`,
    );
    const { namespace, name } = places.record;
    if (findConfigMap(facts.configMaps, namespace, name)?.data?.wanted === wanted) return [];
  }
  return [`sets the forwarding mode ${mode}`, `creates whichever is absent of ${listOf(allOf(networks).map(named))}`];
}

function planWork(
  mode: string,
  networks: Networks,
  due: readonly string[],
  context: ContivContext,
): NetctlWork | undefined {
  const { facts, machines, diagnostics, rollout } = context;
  const alive = facts.nodes.filter((node) => isControlPlane(node) && node.health !== "down");
  const hosts =
    machines?.hosts.filter(({ nodeName, state }) => state === "present" && namesOf(alive).includes(nodeName)) ?? [];
  if (hosts.length === 0) {
    diagnostics.refuse({
      path: settingPath("hosts"),
      reason: "Contiv's networks are made with netctl on a control plane, and none that is up is listed.",
      remedy: `List ${listOf(namesOf(alive)) || "one"} with \`roles: [control-plane]\`.`,
    });
    return undefined;
  }
  diagnostics.announce(`contiv: netctl ${due.join(", and ")}; over SSH on ${listOf(namesOf(hosts), ", or else ")}.`);
  const [first, ...others] = hosts.flatMap((host) => machines?.logins.to(host) ?? []);
  const addresses = alive.flatMap((node) => node.addresses.find((address) => familyOf(address) === 4) ?? []);
  const scripts = netctlScripts(mode, networks, { addresses, timeout: rollout.nodeTimeout });
  return first && { logins: [first, ...others], scripts };
}

export function planNetctl(mode: string, networks: Networks, context: ContivContext): NetctlPlan {
  const wanted = [mode, ...allOf(networks).map(argumentFor).sort()].join("\n");
  const record = withMetadata(configMap(places.record, { wanted }), managedByWeft, {});
  const due = whatIsDue(mode, networks, wanted, context);
  return { record, work: due.length > 0 ? planWork(mode, networks, due, context) : undefined };
}
