// The kinds of check, each with what counts as a pass. targets.ts says between which ends they are made.
import { setTimeout as sleep } from "node:timers/promises";
import type { V1Pod, V1Service } from "@kubernetes/client-node";
import { canonicalAddress, type Family, familyOf } from "../cidr";
import { endpointAt } from "../endpoint";
import type { Source, Working } from "../state/journal";
import { type Check, noProbePod, type Observation, type Path, sourceKey } from "./checks";
import { ports } from "./objects";
import type { ProbedNode } from "./probed-nodes";
import { addressesOf, type Answer, failed, passed, type Route, type Senders } from "./senders";

export interface CheckOptions {
  readonly senders: Senders;
  readonly pinsClients: boolean;
  /** A node translates its own requests to another node's NodePort, so it cannot stand in for an outside client. */
  readonly translatesNodePorts?: boolean;
  readonly setsRouteMtu?: boolean | undefined;
  /** The stack changes the MTU, so pods differ in theirs until all have been recreated. */
  readonly changesMtu: boolean;
  /** The nodes that may try a NetworkPolicy, if not every peer may. */
  readonly policyPeers?: readonly ProbedNode[] | undefined;
  /** What is known to work on the node. A source address must be the one that it names. */
  readonly expected: Working | undefined;
}

/** One end of a check. It has no pod if that did not start. */
export interface End {
  readonly node: ProbedNode;
  readonly pod: V1Pod | undefined;
  readonly words: string;
}

export interface Target extends Partial<Pick<Check, "always" | "overlaps" | "failsAtOnce" | "dependents">> {
  readonly path: Path;
  /** Tells the checks of a path apart in a baseline. */
  readonly variant?: string;
  readonly to?: ProbedNode;
  readonly address: string;
  readonly words: string;
}

export function inFamily(addresses: readonly string[], family: Family): string | undefined {
  return addresses.find((address) => familyOf(address) === family);
}

export function nameOf({ metadata }: V1Pod): string | undefined {
  return metadata?.name;
}

const minSilenceMs = 500;
/** probe.sh gives up after three seconds, so with a slower answer, silence would prove nothing. */
const slowestAnswerMs = 1000;
/** A node may drop a new pod's first packet until it has learned the pod's labels, and a lost SYN takes a second. */
const slowAnswersTolerated = 2;

export class CheckBuilder {
  /** @param node The node that the checks are about. */
  constructor(
    private readonly node: string,
    private readonly options: CheckOptions,
  ) {}

  check(from: End, target: Target, attempt: (from: V1Pod, key: string) => Promise<Observation>): Check {
    const { variant, to, words, always = false, ...rest } = target;
    const family = familyOf(target.address);
    const key = target.path === "dns" ? "dns" : [target.path, family, ...(variant ? [variant] : [])].join("/");
    const missing: Observation = { outcome: "no-result", detail: noProbePod };
    return {
      ...rest,
      key,
      failsAtOnce: rest.failsAtOnce ?? !from.pod,
      family,
      always,
      node: this.node,
      from: from.node.name,
      to: to?.name,
      sender: from.words,
      target: words,
      attempt: () => (from.pod ? attempt(from.pod, key) : Promise.resolve(missing)),
    };
  }

  /** Only this pod may answer: nodes that hand out addresses each by itself can give the same one. */
  toPod(from: End, server: V1Pod | undefined, target: Target, port: number, notesSource = false): Check {
    return this.check(server ? from : { ...from, pod: undefined }, target, async (pod, key) => {
      const answer = await this.options.senders.who(pod, endpointAt(target.address, port));
      if (!answer || answer.name !== nameOf(server ?? {})) return failed();
      return notesSource ? this.bySource(from, answer, target, key) : passed;
    });
  }

  /** Both endpoints must answer: a proxy that cannot balance still serves a single one. */
  toEndpoints(from: End, target: Target, port: number): Check {
    const areBoth = (answers: Answer[]): boolean =>
      this.options.pinsClients || new Set(answers.map(({ name }) => name)).size > 1;
    return this.check(from, target, async (pod) => {
      const { senders } = this.options;
      const answers = await senders.whoUntil(pod, endpointAt(target.address, port), areBoth);
      if (answers && (areBoth(answers) || (await senders.pinsClients((target.to ?? from.node).host, port)))) {
        return passed;
      }
      return failed(answers && `reaches only one of the two endpoints of ${target.words}`);
    });
  }

  toService(from: End, { spec }: V1Service, name: string, kind: Pick<Target, "path" | "always" | "overlaps">): Check[] {
    return (spec?.clusterIPs ?? []).map((address) =>
      this.toEndpoints(from, { ...kind, address, words: `${name} (${address})` }, ports.direct),
    );
  }

  /** TCP agrees on the smaller MTU of its two ends, and so hides a mismatch. */
  fullSizeDatagram(from: End, target: Pick<Target, "address" | "words"> & { to: ProbedNode }): Check {
    const { senders, changesMtu, setsRouteMtu } = this.options;
    const { to, address, words } = target;
    return this.check(from, { ...target, path: "fullSize", variant: "udp" }, async (pod) => {
      const back = inFamily(addressesOf(pod), familyOf(address)) ?? "";
      const [own, far] = await Promise.all([senders.mtuOf(pod, address), senders.mtuOf(to.pod, back)]);
      const narrowerRoute = async (): Promise<Route | undefined> => {
        // Between pods of one node there is no tunnel, only a bridge that has the MTU of its smallest port.
        if (from.node.name === to.name) return undefined;
        const route = from.node.host && (await senders.route(from.node.host, address));
        return route && route.mtu < own ? route : undefined;
      };
      // A bridge takes the smallest MTU of its ports, so an older pod limits the new pods beside it too.
      const bytes = changesMtu ? Math.min(own, far, await senders.mtuOf(to.older ?? to.pod, back)) : own;
      const arrives = await senders.datagram(pod, address, [to.pod], { bytes });
      // A larger MTU cannot be tried while older pods run, but it must fit through the node's own tunnel.
      const narrow = setsRouteMtu
        ? await this.narrowerLink(from.node, to, pod, address)
        : !arrives || own > Math.min(far, bytes)
          ? await narrowerRoute()
          : undefined;
      if (arrives && !narrow) return passed;
      if (!arrives && !(await senders.datagram(pod, address, [to.pod]))) {
        return failed(`cannot reach ${words} over UDP`);
      }
      const limit = narrow ? `, and ${narrow.device} on ${from.node.name} takes ${narrow.mtu} at most` : "";
      return failed(`has MTU ${own}, but cannot send that much in one piece to ${words}, which has MTU ${far}${limit}`);
    });
  }

  /** Silence counts as a denial only if it lasts several times as long as an open port takes to answer, twice. */
  denied(from: End, here: Pick<Target, "to" | "address">): Check {
    const words = "a port that a NetworkPolicy denies";
    const target = { ...here, path: "policy", variant: "denies", words, failsAtOnce: true } as const;
    return this.check(from, target, async (pod) => {
      const at = (port: number): Promise<Answer | undefined> =>
        this.options.senders.who(pod, endpointAt(here.address, port));
      for (let silences = 0, slow = 0; silences < 2;) {
        const start = Date.now();
        const toDenied = at(ports.denied);
        // Avoids an unhandled rejection if the request to the open port throws first.
        toDenied.catch(() => undefined);
        const isOpen = await at(ports.direct);
        const tookMs = Date.now() - start;
        if (await Promise.race([toDenied, sleep(minSilenceMs + 2 * tookMs)])) return failed(`reaches ${words}`);
        if (tookMs <= slowestAnswerMs) silences++;
        else slow++;
        if (!isOpen || slow > slowAnswersTolerated) return failed("cannot tell whether a NetworkPolicy is enforced");
      }
      return passed;
    });
  }

  /** A pod's own address is never worse than the node's, except where its traffic leaves the pod network. */
  async bySource(from: End, { source: seen }: Answer, { path, words }: Target, key: string): Promise<Observation> {
    const isAmong = (addresses: readonly string[]): boolean => addresses.map(canonicalAddress).includes(seen);
    const isOwn = isAmong(addressesOf(from.pod ?? {}));
    const listed: Source = isOwn ? "own" : isAmong(from.node.addresses) ? "node" : "other";
    // A host sends, and masquerades, from its interface's first address, which need not be the Node's.
    const isOnHost = listed === "other" && (await this.hostHas(from.node, seen));
    const source = !isOnHost ? listed : from.pod?.spec?.hostNetwork ? "own" : "node";
    const before = this.options.expected?.[sourceKey({ key, path, node: this.node, from: from.node.name })];
    // A stored baseline may call such an address `other`.
    if (typeof before !== "string" || [source, listed].includes(before) || (path !== "egress" && before !== "own")) {
      return { ...passed, source };
    }
    const was = { own: "its own address", node: "its node's address", other: "another address" }[before];
    return { outcome: "other-source", source, detail: `reaches ${words} as ${seen}, and no longer with ${was}` };
  }

  /**
   * Where the routes take the tunnel's headers off, a pod's interface has the MTU that the network takes the link between
   * the nodes to have. A link that has less fragments the tunnel's packets, which no pod can see.
   */
  private async narrowerLink(
    from: ProbedNode,
    to: ProbedNode,
    pod: V1Pod,
    address: string,
  ): Promise<Route | undefined> {
    const { senders } = this.options;
    const [farHost] = to.addresses;
    if (from.name === to.name || !from.host || !farHost) return undefined;
    const [assumed, link] = await Promise.all([senders.route(pod, address), senders.route(from.host, farHost)]);
    return assumed && link && link.mtu < assumed.mtu ? link : undefined;
  }

  private async hostHas({ host }: ProbedNode, address: string): Promise<boolean> {
    return host !== undefined && (await this.options.senders.route(host, address))?.device === "lo";
  }
}
