// Every check of one node: who sends what to where.
import { setTimeout as sleep } from "node:timers/promises";
import type { V1Pod, V1Service } from "@kubernetes/client-node";
import { familyOf } from "../cidr";
import { endpointAt } from "../endpoint";
import { CheckBuilder, type CheckOptions, type End, inFamily, nameOf, type Target } from "./check-builder";
import type { Check, Path } from "./checks";
import { ports, serverPortIn } from "./objects";
import { hostPortIn } from "./pods";
import type { ProbedNode } from "./probed-nodes";
import { addressesOf, type Answer, failed, passed, type Senders } from "./senders";
import type { ExistingServices } from "./services";

/** With three nodes, a NodePort that ignores its policy gets past these once in 6,000 times. */
const localRequests = 8;

export class NodeChecks {
  private readonly senders: Senders;
  private readonly build: CheckBuilder;
  private readonly pod: End;
  private readonly host: End;
  /** The peer from which the node is reached. A node that has no peers has only itself. */
  private readonly far: ProbedNode;
  private readonly farPod: End;

  constructor(
    private readonly node: ProbedNode,
    private readonly peers: readonly ProbedNode[],
    private readonly options: CheckOptions,
    preferred: readonly ProbedNode[] = [],
  ) {
    this.senders = options.senders;
    this.build = new CheckBuilder(node.name, options);
    this.pod = { node, pod: node.pod, words: node.older ? "a new pod" : "a pod" };
    this.host = { node, pod: node.host, words: "the host" };
    this.far = [...preferred, ...peers].find(({ host }) => host) ?? peers[0] ?? node;
    this.farPod = { node: this.far, pod: this.far.pod, words: `a pod on ${this.far.name}` };
  }

  /** These checks need no Service, and so can show where the Services' endpoints should be. */
  toPods(): Check[] {
    return this.peers.flatMap((peer) =>
      addressesOf(peer.pod).map((address) => {
        const target = { to: peer, address, words: `a pod on ${peer.name} (${address})`, always: true };
        const large = this.build.check(this.pod, { ...target, path: "fullSize" }, async (from) =>
          (await this.senders.ask(from, "echo", endpointAt(address, ports.direct)))
            ? passed
            : failed(`reaches ${target.words} with small packets, but not with 64 kB`),
        );
        return this.build.toPod(
          this.pod,
          peer.pod,
          { ...target, path: "pod", dependents: [large] },
          ports.direct,
          true,
        );
      }),
    );
  }

  toNewService(service: V1Service): Check[] {
    return this.build.toService(this.pod, service, "a new Service", { path: "service", always: true, overlaps: true });
  }

  toOlderService({ older }: ExistingServices): Check[] {
    return this.build.toService(this.pod, older, "an older Service", { path: "service", always: true });
  }

  toChangedService(newService: V1Service, port: number): Check[] {
    return (newService.spec?.clusterIPs ?? []).map((address) => {
      const words = `a Service whose endpoints have changed (${address})`;
      return this.build.check(this.pod, { path: "serviceChange", address, words, always: true }, async (from) => {
        const answer = await this.senders.who(from, endpointAt(address, ports.direct));
        if (answer?.port === port) return passed;
        return failed(answer && `still gets the earlier endpoints of a Service that has changed (${address})`);
      });
    });
  }

  /**
   * The connections that these pods have held since before the change.
   * @param idleMs The connections must also outlast a pause of this length.
   */
  heldConnections(holders: readonly V1Pod[], address: string, idleMs = 0): Check[] {
    return holders.map((holder) => {
      const from = holder.spec?.hostNetwork ? this.host : { ...this.pod, pod: holder, words: "a pod" };
      const target = { path: "connection", address, words: "", always: true } as const;
      const echoes = async (): Promise<boolean> => (await this.senders.ask(holder, "held")) !== undefined;
      return this.build.check(from, target, async () => {
        if (!(await echoes())) return failed("has lost a connection that was open before the change");
        if (idleMs === 0) return passed;
        await sleep(idleMs);
        return (await echoes()) ? passed : failed(`has lost a connection that was idle for ${idleMs / 1000} s`);
      });
    });
  }

  /** The remaining checks, for when a new Service has shown that a restarted proxy has written its own rules. */
  others(services: ExistingServices, newService: V1Service, endpoints: readonly V1Pod[]): Check[] {
    return [
      ...this.toOlderService(services),
      ...this.fromOlderPod(services),
      ...addressesOf(this.node.pod).flatMap((address) => [...this.crossing(address), ...this.withHosts(address)]),
      ...this.throughServices(services, endpoints),
      ...this.fromOutside(services, newService),
      ...this.toCluster(services),
    ];
  }

  private fromOlderPod({ older: service }: ExistingServices): Check[] {
    const { node, far } = this;
    if (!node.older) return [];
    const older: End = { node, pod: node.older, words: "an older pod" };
    const direct = (from: End, to: ProbedNode, server: V1Pod, words: string): Check[] =>
      addressesOf(server).map((address) => {
        const target = { path: "pod", to, address, words: `${words} (${address})`, always: true } as const;
        return this.build.toPod(from, server, target, ports.direct);
      });
    return [
      ...direct(this.pod, node, node.older, "an older pod on its own node"),
      ...direct(older, far, far.pod, `a pod on ${far.name}`),
      ...direct(this.farPod, node, node.older, "an older pod"),
      ...this.build.toService(older, service, "an older Service", { path: "service", always: true }),
    ];
  }

  /** Between the node's pod, which has this address, and a pod on the peer. */
  private crossing(address: string): Check[] {
    const { node, far, pod } = this;
    const remote = inFamily(addressesOf(far.pod), familyOf(address));
    if (!remote || far.pod === node.pod) return [];
    const here = { to: node, address, words: `${pod.words} on ${node.name} (${address})` };
    const there = { to: far, address: remote, words: `a pod on ${far.name} (${remote})` };
    const datagrams = [this.build.fullSizeDatagram(pod, there), this.build.fullSizeDatagram(this.farPod, here)];
    return [
      this.build.toPod(this.farPod, node.pod, { ...here, path: "pod", always: true }, ports.direct, true),
      ...datagrams,
      ...this.underPolicy(here),
    ];
  }

  private underPolicy(here: Pick<Target, "to" | "address">): Check[] {
    const [peer] = this.options.policyPeers ?? [this.far];
    if (!peer) return [];
    const from = { node: peer, pod: peer.pod, words: `a pod on ${peer.name}` };
    const allowed = {
      ...here,
      path: "policy",
      variant: "allows",
      words: "a port that a NetworkPolicy allows",
    } as const;
    return [this.build.toPod(from, this.node.pod, allowed, ports.allowed), this.build.denied(from, here)];
  }

  /** Between pods and hosts, in the IP version of this address of the node's pod. */
  private withHosts(address: string): Check[] {
    const { node, far, pod, host } = this;
    const family = familyOf(address);
    const toHost = (path: Path, to: ProbedNode, words: string): Check[] => {
      const own = inFamily(to.addresses, family);
      const target = own && { path, to, address: own, words: `${words} (${own})` };
      return target ? [this.build.toPod(pod, to.host, target, serverPortIn(to.host), path === "egress")] : [];
    };
    const fromHost = (to: ProbedNode, variant: string, words: string): Check[] => {
      const own = inFamily(addressesOf(to.pod), family);
      const target = own && ({ path: "hostToPod", variant, to, address: own, words: `${words} (${own})` } as const);
      return target ? [this.build.toPod(host, to.pod, target, ports.direct)] : [];
    };
    const local = [...fromHost(node, "local", "a pod of its own"), ...toHost("podToNode", node, "its own node")];
    if (far.name === node.name) return local;
    return [
      ...local,
      ...fromHost(far, "remote", `a pod on ${far.name}`),
      ...toHost("egress", far, `${far.name}, outside the pod range`),
    ];
  }

  private throughServices({ older, local }: ExistingServices, endpoints: readonly V1Pod[]): Check[] {
    const udp = (older.spec?.clusterIPs ?? []).map((address) => {
      const target = { path: "udp", address, words: `a Service over UDP (${address})` } as const;
      return this.build.check(this.pod, target, async (from) =>
        (await this.senders.datagram(from, address, endpoints)) ? passed : failed(),
      );
    });
    const hairpin = (local.spec?.clusterIPs ?? []).map((address) =>
      this.build.check(
        this.pod,
        { path: "hairpin", address, words: `itself through a Service (${address})` },
        async (from) => {
          const isOwn = (answers: Answer[]): boolean => answers.some(({ name }) => name === nameOf(from));
          const answers = await this.senders.whoUntil(from, endpointAt(address, ports.direct), isOwn);
          if (!answers) return failed();
          return isOwn(answers) || (await this.senders.pinsClients(this.node.host, ports.direct)) ? passed : failed();
        },
      ),
    );
    return [...udp, ...hairpin, ...this.build.toService(this.host, older, "a Service", { path: "hostToService" })];
  }

  private fromOutside({ local }: ExistingServices, newService: V1Service): Check[] {
    const { node, far } = this;
    const from: End = far.host ? { node: far, pod: far.host, words: `the host ${far.name}` } : this.farPod;
    const [anywhere, localOnly] = [newService, local].map(({ spec }) => spec?.ports?.[0]?.nodePort);
    const servers = [node.pod, ...(node.older ? [node.older] : []), ...(node.twin ? [node.twin] : [])];
    const ownPods = servers.map(nameOf);
    return (newService.spec?.clusterIPs ?? []).flatMap((clusterIp) => {
      const address = inFamily(node.addresses, familyOf(clusterIp));
      if (!address) return [];
      const at = (path: Path, words: string, port = 0): Target => ({
        path,
        to: node,
        address,
        words: `${words} on ${node.name}${port ? ` (${endpointAt(address, port)})` : ""}`,
      });
      const hostPort = hostPortIn(node.port);
      const checks = [
        this.build.toPod(
          from,
          hostPort ? node.port : undefined,
          at("hostPort", "a host port", hostPort),
          hostPort ?? 0,
        ),
      ];
      if (!anywhere || !localOnly) return checks;
      const toAnyEndpoint = this.build.toEndpoints(from, at("nodePort", "a NodePort", anywhere), anywhere);
      if (this.options.translatesNodePorts) return [toAnyEndpoint, ...checks];

      const target = at("localNodePort", "a NodePort with externalTrafficPolicy Local", localOnly);
      const staysLocal = this.build.check(from, target, async (pod, key) => {
        const isOwn = ({ name }: Answer): boolean => ownPods.includes(name);
        // The policy is for clients outside the cluster. A pod's requests may go to any node, so one of them must do.
        const isOutside = pod.spec?.hostNetwork === true && far.name !== node.name;
        const enough = (answers: Answer[]): boolean =>
          isOutside ? answers.length >= localRequests : answers.some(isOwn);
        const answers = (await this.senders.whoUntil(pod, endpointAt(address, localOnly), enough)) ?? [];
        const own = answers.find(isOwn);
        if (isOutside && !answers.every(isOwn)) return failed(`is sent on to another node by ${target.words}`);
        return own ? this.build.bySource(from, own, target, key) : failed();
      });
      const port = local.spec?.ports?.[1]?.nodePort;
      const overUdp = { ...at("localNodePort", "a UDP NodePort", port), variant: "udp" };
      const datagram = this.build.check(from, overUdp, async (pod) =>
        (await this.senders.datagram(pod, address, servers, { port })) ? passed : failed(),
      );
      return [toAnyEndpoint, staysLocal, datagram, ...checks];
    });
  }

  private toCluster({ api: { spec } }: ExistingServices): Check[] {
    const address = spec?.clusterIP ?? "";
    const port = spec?.ports?.[0]?.port ?? 443;
    return [
      this.build.check(this.pod, { path: "api", address, words: `the API's Service (${address})` }, async (from) =>
        (await this.senders.ask(from, "connect", address, port)) ? passed : failed(),
      ),
      this.build.check(this.pod, { path: "dns", address, words: "the cluster's DNS", overlaps: true }, async (from) =>
        (await this.senders.ask(from, "resolve", address, "/etc/resolv.conf"))
          ? passed
          : failed("gets no answer from the cluster's DNS"),
      ),
    ];
  }
}
