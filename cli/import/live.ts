// What runs in a cluster, as the stack that would adopt it.
import type { Api } from "../../cluster/api/client";
import { familyOf } from "../../cluster/cidr";
import { type Facts, readFacts } from "../../cluster/state/facts";
import { recordedRanges } from "../../cluster/state/migration";
import { isControlPlane, isLinux } from "../../cluster/state/nodes";
import { withPluginConfigMaps } from "../../components/core/plan/snapshot";
import { type Claim, claimsOf, type Draft } from "./draft";
import { readNetwork } from "./live/network";
import { readProxy } from "./live/proxy";
import { previewFirstRun } from "./live/preview";

function oneOrList<T>(values: readonly T[] | undefined): T | readonly T[] | undefined {
  return values && values.length > 1 ? values : values?.[0];
}

function rangeClaims({ ranges, configMaps }: Facts, pluginCidrs: readonly string[] | undefined): Claim[] {
  const { services, nodePrefixes } = ranges;
  const pods = recordedRanges(configMaps) ?? ranges.pods;
  const settings = {
    podCidr: oneOrList(pods ?? pluginCidrs),
    serviceCidr: oneOrList(services),
    nodePrefix: nodePrefixes && oneOrList(pods?.map((cidr) => nodePrefixes[familyOf(cidr)])),
  };
  return claimsOf(["cluster"], settings, "the control plane");
}

function hostClaims({ nodes }: Facts): Claim[] {
  return nodes.filter(isLinux).flatMap((node) => {
    const host = { roles: [isControlPlane(node) ? "control-plane" : "worker"], address: node.addresses[0] };
    return claimsOf(["hosts", node.name], host, `Node ${node.name}`);
  });
}

/** @param helmRelease The Helm release that the user wants adopted. */
export async function readLive(api: Api, helmRelease?: string): Promise<Draft> {
  const read = await readFacts(api);
  const facts = { ...read, configMaps: await withPluginConfigMaps(api, read) };
  const [network, proxy] = [await readNetwork(api, facts, helmRelease), readProxy(facts)];
  const claims = [...rangeClaims(facts, network.podCidrs), ...network.claims, ...proxy.claims];
  return {
    claims: [...claims, ...hostClaims(facts)],
    notes: [...network.notes, ...proxy.notes, ...(await previewFirstRun(claims, api, facts))],
  };
}
