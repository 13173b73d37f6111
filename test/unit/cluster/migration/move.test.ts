// One node's move, on a simulated node whose step can be killed after any call.
import { describe, expect, test } from "vitest";
import { Failure } from "../../../../cluster/failure";
import { patched } from "../../../../cluster/json";
import { moveBatch } from "../../../../cluster/migration/move";
import { describeNode } from "../../../../cluster/state/nodes";

type Side = "from" | "to";
const sides = {
  from: { plugin: "old", ranges: ["10.1.0.0/16"] },
  to: { plugin: "new", ranges: ["10.2.0.0/16"] },
};
const addresses = { from: "10.1.0.2", to: "10.2.0.2" };

class Killed extends Error {}

class SimulatedNode {
  object: any = { metadata: { name: "w1", labels: { "weft/network": "old" }, annotations: {} }, spec: {} };
  /** The plugin in the CNI configuration, and whether that sets pods up. */
  cni = { side: "from" as Side, isOpen: true };
  pods: any[] = [];
  callsLeft = Infinity;
  faults: string[] = [];
  events: string[] = [];
  failingVerb = "";
  onEviction = () => undefined as unknown;
  private made = 0;

  constructor(...kinds: (string | undefined)[]) {
    this.object.status = { conditions: [{ type: "Ready", status: "True" }] };
    for (const kind of kinds) this.create(kind);
  }

  move(side: Side) {
    const { signal } = new AbortController();
    const remove = (path: string) => this.call(() => this.remove(path));
    const api = {
      list: () => this.call(() => ({ items: structuredClone(this.pods) })),
      listAs: (_path: string, _query: object, keep: any) => this.call(() => ({ items: this.pods.map(keep) })),
      find: () => this.call(() => this.object),
      merge: (_path: string, patch: any) => this.call(() => (this.object = patched(this.object, patch))),
      serverTime: Date.now,
      ask: (path: string, body: any) =>
        path.endsWith("/events")
          ? Promise.resolve(this.events.push(`${body.type} ${body.reason}: ${body.message}`))
          : remove(path.replace("/eviction", "")).then(this.onEviction),
      delete: remove,
    };
    const live = () => describeNode(this.object);
    const nodes = {
      all: [],
      get: live,
      isDown: () => false,
      patchMetadata: (_name: string, metadata: object) => api.merge("", { metadata }),
    };
    const switching: any = {
      context: { api, signal, report: () => undefined },
      interrupted: signal,
      lockLost: signal,
      nodes,
      sides,
      jobs: { run: (_node: string, job: any) => this.call(() => this.run(job.containers[0].command)) },
      policy: { gate: "readiness", onFailure: "rollback", exclude: [], probe: {}, nodeTimeoutMs: 0 },
      drainTimeoutMs: 5000,
      accepted: { deleteBarePods: false, deleteEmptyDirData: false },
    };
    return moveBatch(switching, ["w1"], side);
  }

  expectOn(side: Side) {
    const { metadata } = this.object;
    expect([this.faults, this.cni, metadata.labels, metadata.annotations]).toEqual([
      [],
      { side, isOpen: true },
      { "weft/network": sides[side].plugin },
      {},
    ]);
    expect(new Set(this.pods.map(({ status }) => status.podIPs[0].ip))).toEqual(new Set([addresses[side]]));
  }

  private call<T>(effect: () => T): Promise<T> {
    return Promise.resolve().then(() => {
      if (this.callsLeft < 0) throw new Killed();
      const result = effect();
      if (--this.callsLeft < 0) throw new Killed();
      return result;
    });
  }

  create(kind: string | undefined) {
    const name = `pod-${++this.made}`;
    const ownerReferences = kind && [{ kind, name: "owner", controller: true }];
    this.pods.push({
      metadata: { namespace: "a", name, uid: name, ownerReferences },
      spec: { nodeName: "w1" },
      status: {},
    });
    this.startPods();
  }

  private startPods() {
    const running = { podIPs: [{ ip: addresses[this.cni.side] }], conditions: [{ type: "Ready", status: "True" }] };
    for (const pod of this.pods) if (this.cni.isOpen && !pod.status.podIPs) pod.status = running;
    const inUse = new Set(this.pods.flatMap(({ status }) => status.podIPs?.[0].ip ?? []));
    if (inUse.size > 1) this.faults.push("pods of both plugins");
  }

  private remove(path: string) {
    const pod = this.pods.find(({ metadata }) => path.endsWith(`/${metadata.name}`));
    this.pods = this.pods.filter((each) => each !== pod);
    const [address, kind] = [pod.status.podIPs?.[0].ip, pod.metadata.ownerReferences?.[0].kind];
    if (address && address !== addresses[this.cni.side]) this.faults.push("taken down by the other plugin");
    if (!kind) this.faults.push("a bare pod was deleted");
    if (kind === "DaemonSet" || !this.object.spec.unschedulable) this.create(kind);
  }

  private run(command: string[]) {
    const [verb, side] = command.slice(command.lastIndexOf("weft") + 3);
    if (`${verb} ${side}` === this.failingVerb) throw new Failure("the job failed");
    if (verb === "close") this.cni = { ...this.cni, isOpen: false };
    if (verb === "open") this.cni = { side: side as Side, isOpen: true };
    this.startPods();
    return this.cni.isOpen ? this.cni.side : "closed";
  }
}

describe.each([false, true])("with someone else's cordon: %s,", (isCordoned) => {
  test.each(["from", "to"] as const)(
    "a move that is killed after any call ends on side %s in the next run",
    async (side) => {
      const survives = async (calls: number) => {
        const node = new SimulatedNode("DaemonSet", "DaemonSet", "ReplicaSet");
        if (isCordoned) node.object.spec.unschedulable = true;
        node.callsLeft = calls;
        const outcome: unknown = await node.move("to").catch((error: unknown) => error);
        node.callsLeft = Infinity;
        await node.move(side);
        node.expectOn(side);
        expect(node.object.spec.unschedulable ?? false).toBe(isCordoned);
        return !(outcome instanceof Killed);
      };
      const outcomes = await Promise.all(Array.from({ length: 40 }, (_, calls) => survives(calls)));
      expect([outcomes[15], outcomes.at(-1)]).toEqual([false, true]);
    },
  );
});

test.each(["show to", "open to"])("a node on which `%s` fails goes back, and ends the run", async (verb) => {
  const node = new SimulatedNode("DaemonSet", "ReplicaSet");
  node.failingVerb = verb;
  await expect(node.move("to")).rejects.toThrow(/The move to new failed.*the job failed.*Back on old: w1/s);
  node.expectOn("from");
  expect(node.events).toEqual([
    "Normal NetworkMoving: draining, to move its pods to new",
    "Warning NetworkMoveFailed: the move to new has failed: the job failed",
    "Normal NetworkMoving: draining, to move its pods to old",
    "Normal NetworkMoved: its pods are on old",
  ]);
});

test("a pod with no controller that has come since the preview is not evicted", async () => {
  const node = new SimulatedNode("DaemonSet", undefined);
  await expect(node.move("to")).rejects.toThrow("a/pod-2 has no controller");
  node.expectOn("from");
  expect(node.pods).toHaveLength(2);
});

test("nor is one that comes during the drain, and its node goes on as it was", async () => {
  const node = new SimulatedNode("DaemonSet", "ReplicaSet");
  node.onEviction = () => node.create(undefined);
  await expect(node.move("to")).rejects.toThrow(/a\/pod-3 has no controller.*Back on old: w1/s);
  node.expectOn("from");
  expect(node.pods.map(({ metadata }) => metadata.name)).toEqual(["pod-1", "pod-3"]);
});
