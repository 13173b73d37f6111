// The probe's pods, and how they are asked.
import { expect, test } from "vitest";
import { hostPod, networkPod, networkPolicy, ports, service } from "../../../../cluster/probe/objects";
import { NoAnswer, Shells } from "../../../../cluster/probe/shells";
import { onStream, serveApi } from "../../support/api-server";
import { probeSettings, trafficIn } from "../../support/traffic";

const run = { ...probeSettings, id: "00c0de" };

test("a pod without a host port meets the restricted level, and evicts nothing", () => {
  const { containers, ...spec } = networkPod(run, "pod", "n1").spec!;
  const forbidden = /^(host|volumes|initContainers|securityContext|priority)/;
  expect(Object.keys(spec).filter((key) => forbidden.test(key))).toEqual([]);
  expect(containers.map(({ ports, securityContext }) => ({ ports, ...securityContext }))).toEqual([
    {
      runAsNonRoot: true,
      runAsUser: 65534,
      allowPrivilegeEscalation: false,
      capabilities: { drop: ["ALL"] },
      seccompProfile: { type: "RuntimeDefault" },
    },
  ]);
});

test("a pod answers each Service on a port of its own, and the policy denies none of those", () => {
  const targets = (["older", "new", "local"] as const).map(
    (role) => service(run, role, true).spec!.ports![0]!.targetPort,
  );
  const used = [...targets, ports.direct, ports.changed];
  expect(new Set(used).size).toBe(5);
  expect(networkPod(run, "pod", "n1").spec!.containers[0]!.command).toEqual(expect.arrayContaining(used.map(String)));
  expect(networkPolicy(run).spec!.ingress![0]!.ports!.map(({ port }) => port)).toEqual(expect.arrayContaining(used));
});

test("a pod outlasts its network's clean-up where that needs it", () => {
  const graces = (needsGrace: boolean) =>
    [networkPod({ ...run, needsGrace }, "pod", "n1"), hostPod({ ...run, needsGrace }, run, "n1")].map(
      ({ spec }) => spec!.terminationGracePeriodSeconds,
    );
  expect([graces(false), graces(true)]).toEqual([
    [0, 0],
    [1, 0],
  ]);
});

test("a node's new pod takes the place of the last one, and another host port", async () => {
  const { traffic, started, objects, signal } = await trafficIn();
  await traffic.pods.startProbePods("n1", signal);
  for (let round = 0; round < 2; round++) await traffic.pods.startPods(["n1"], signal);
  expect(new Set(started.flatMap(({ spec }) => spec.containers[0].ports?.[0].hostPort ?? [])).size).toBe(3);
  expect([...objects.values()].filter(({ kind }) => kind === "Pod")).toHaveLength(3);
});

const pod = { metadata: { namespace: "probe", name: "one" } };

test("one shell takes all of a pod's requests, whose replies may come in any order and in pieces", async () => {
  const { api, execs } = await serveApi(
    () => 404,
    () => (socket) =>
      socket.on("message", (message: Buffer) => {
        if (message.toString() !== "\u00002 count\n") return;
        for (const piece of ["Terminated\n10 ok stray\n2 ok 1 2", " 3\n1 fai", "led\n0 ok \n"]) {
          socket.send(onStream(1, piece));
        }
      }),
  );
  const { ask } = new Shells(api);
  const replies = await Promise.all([ask(pod, "held"), ask(pod, "who", "192.0.2.1:1"), ask(pod, "count")]);
  expect([replies, execs.length]).toEqual([[[], undefined, ["1", "2", "3"]], 1]);
});

test.each([
  ["is lost", undefined, "the connection to the pod was lost"],
  ["ends", '{"status": "Failure", "message": "no sh"}', "no sh"],
])("a shell that %s is no failed check, and the next request gets a new one", async (_, status, words) => {
  const { api, execs } = await serveApi(
    () => 404,
    () => (socket) =>
      socket.on("message", () => {
        if (execs.length > 1) {
          socket.send(onStream(1, "0 ok\n"));
          return;
        }
        if (status) socket.send(onStream(3, status));
        socket.close();
      }),
  );
  const { ask } = new Shells(api);
  await expect(ask(pod, "held")).rejects.toStrictEqual(new NoAnswer(words));
  expect(await ask(pod, "held")).toEqual([]);
});
