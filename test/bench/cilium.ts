// A rollout of Cilium and a node's migration, by Weft and by bare kubectl. Both take turns on one lab of three nodes.
import { imageNames } from "../lab/build/images";
import { defaultShape } from "../lab/lifecycle";
import { on } from "../lab/machine";
import { nodesOf, worker } from "../lab/topology";
import { demand, jsonFile, kubectl, pods, settle } from "./cluster";
import type { Timer } from "./contender";
import type { Deploy } from "./weft";

export const shape = { ...defaultShape, cilium: true };

type Turn = (time: Timer, deploy: Deploy, round: number) => Promise<void>;

interface Contest {
  prepare: (deploy: Deploy) => Promise<unknown>;
  floor: Turn;
  weft: Turn;
}

const words = (text: string) => text.split(" ");
const uidsOf = (items: any[]) => items.map(({ metadata }) => metadata.uid);

/** Two pods on each worker, so that an agent has pods to take over, and a drain has pods to evict. */
async function startWorkload() {
  const labels = { app: "idle" };
  const spec = {
    terminationGracePeriodSeconds: 1,
    containers: [{ name: "idle", image: imageNames.busybox, command: ["sleep", "1d"] }],
  };
  const deployment = {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: "idle" },
    spec: { replicas: 4, selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  };
  await kubectl("apply", "--filename", jsonFile("workload.json", deployment));
  await kubectl("rollout", "restart", "deployment/idle");
  await kubectl("rollout", "status", "deployment/idle");
  await settle();
}

const agents = () => pods("--selector", "k8s-app=cilium");

async function timeRollout(time: Timer, work: () => Promise<unknown>) {
  await settle();
  const before = uidsOf(await agents());
  await time("cilium", work);
  const fresh = uidsOf(await agents()).filter((uid) => !before.includes(uid));
  demand(fresh.length === before.length, "some node has kept its agent");
}

const withCilium = (round: number) => ({
  "weft:network": { plugin: "cilium", config: { "monitor-aggregation-interval": `${5 + round}s` } },
});

const rollout: Contest = {
  prepare: (deploy) => deploy(withCilium(0)).then(startWorkload),
  weft: (time, deploy, round) => timeRollout(time, () => deploy(withCilium(round))),
  // Weft's DaemonSet uses OnDelete, so `kubectl rollout restart` would restart nothing.
  floor: (time) =>
    timeRollout(time, async () => {
      for (const { name } of nodesOf(shape)) {
        const own = words(
          `pods --namespace kube-system --selector k8s-app=cilium --field-selector spec.nodeName=${name}`,
        );
        await kubectl("delete", ...own);
        await kubectl("wait", ...own, "--for=create");
        await kubectl("wait", ...own, "--for=condition=Ready", "--timeout=300s");
      }
    }),
};

const w1 = worker(1);
const migrating = (nodes: string[] | 0) => ({
  "weft:migration": { to: { plugin: "cilium" }, podCidr: "10.245.0.0/16", nodes },
});
const link = "/etc/cni/net.d/00-by-hand.conflist";

/** The least that moves a node: drain it, change its CNI configuration, and uncordon it. */
async function moveByHand(command: string) {
  await kubectl("drain", w1.name, "--ignore-daemonsets");
  await on(w1, command);
  await kubectl("uncordon", w1.name);
}

async function timeMove(time: Timer, work: () => Promise<unknown>) {
  await startWorkload();
  await time("move", work);
  const overrides = JSON.stringify({ spec: { nodeName: w1.name, terminationGracePeriodSeconds: 1 } });
  await kubectl("run", "witness", "--image", imageNames.busybox, "--overrides", overrides, "--", "sleep", "1h");
  await kubectl("wait", "pod/witness", "--for=condition=Ready", "--timeout=120s");
  const address = await kubectl("get", "pod/witness", "--output=jsonpath={.status.podIP}");
  demand(address.startsWith("10.245."), "a new pod there is not on Cilium");
  await kubectl("delete", "pod/witness");
}

const migration: Contest = {
  prepare: (deploy) => deploy({}).then(() => deploy(migrating(0))),
  async weft(time, deploy) {
    await timeMove(time, () => deploy(migrating([w1.name])));
    await deploy(migrating(0));
  },
  async floor(time) {
    // containerd notices a file that is renamed, and not a link that is created.
    const switching = `ln -s /var/lib/weft/cni/cilium/*.conflist ${link}.new && mv ${link}.new ${link}`;
    await timeMove(time, () => moveByHand(switching));
    await moveByHand(`rm ${link}`);
  },
};

export const contests = { cilium: rollout, migration };
