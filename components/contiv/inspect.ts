import type { V1Pod, V1Secret } from "@kubernetes/client-node";
import { type Api, hasStatus } from "../../cluster/api/client";
import { paths } from "../../cluster/api/paths";
import { Failure } from "../../cluster/failure";
import { isReady } from "../../cluster/state/placement";
import { firstFound } from "../../cluster/waiting";
import type { PluginContext } from "../core/plan/context";
import { places, ports } from "./names";

/** A network in netmaster's API, which omits empty fields. */
export interface LiveNetwork {
  readonly tenantName: string;
  readonly networkName: string;
  readonly nwType?: string;
  readonly encap?: string;
  /** The VLAN ID. For a VXLAN, Contiv chooses the tag itself. */
  readonly pktTag?: number | undefined;
  readonly subnet?: string;
  readonly gateway?: string;
}

export interface LiveState {
  readonly mode: string;
  readonly privateSubnet: string;
  readonly networks: readonly LiveNetwork[];
}

export interface ContivFacts {
  /** `unready`: no netmaster pod is Ready. `unreachable`: one is, but the API server's proxy fails or is forbidden. */
  readonly netmaster: LiveState | "unready" | "unreachable";
  readonly secret: V1Secret | "absent" | "forbidden";
}

/** Goes through the API server's pod proxy, so that a preview needs no SSH. */
async function ask(api: Api, { metadata }: V1Pod): Promise<LiveState | undefined> {
  const base = `${paths.pods(metadata?.namespace, metadata?.name)}:${ports.netmaster}/proxy/api/v1`;
  try {
    const [{ fwdMode = "", pvtSubnet = "" }, networks] = await Promise.all([
      api.get<{ fwdMode?: string; pvtSubnet?: string }>(`${base}/globals/global/`),
      api.get<LiveNetwork[] | null>(`${base}/networks/`),
    ]);
    return { mode: fwdMode, privateSubnet: pvtSubnet, networks: networks ?? [] };
  } catch (error) {
    if (error instanceof Failure) return undefined;
    throw error;
  }
}

async function readNetmaster(api: Api): Promise<ContivFacts["netmaster"]> {
  const { namespace, name } = places.netmaster;
  const { items } = await api.list<V1Pod>(paths.pods(namespace), { labelSelector: `k8s-app=${name}` });
  const ready = items.filter(isReady);
  return ready.length === 0 ? "unready" : ((await firstFound(ready.map((pod) => ask(api, pod)))) ?? "unreachable");
}

async function readSecret(api: Api): Promise<ContivFacts["secret"]> {
  try {
    return (await api.find<V1Secret>(paths.secrets(places.secret.namespace, places.secret.name))) ?? "absent";
  } catch (error) {
    if (hasStatus(error, 403)) return "forbidden";
    throw error;
  }
}

export type ContivContext = PluginContext<ContivFacts>;

async function read(_settings: unknown, api: Api): Promise<ContivFacts> {
  const [netmaster, secret] = await Promise.all([readNetmaster(api), readSecret(api)]);
  return { netmaster, secret };
}

const unread: ContivFacts = { netmaster: "unready", secret: "absent" };

export const contivInspection = { read, unread };

export function liveStateIn({ netmaster }: ContivFacts): LiveState | undefined {
  return typeof netmaster === "string" ? undefined : netmaster;
}
