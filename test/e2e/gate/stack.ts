import { imageNames } from "../../lab/build/images";
import { on } from "../../lab/machine";
import { versions } from "../../lab/versions";
import { coreOnly, startFrom, succeeded, up } from "../harness";
import { allAtOnce, nodes } from "../rollout/agents";
import { type Change, spareInterface, withWrongImage } from "./catalogue";
import { loadWrongImages, wrongImageOf } from "./images";
import { startWorkload } from "./paths";
import { chosen } from "./share";

/** Names the images, or a finished rollout's would stay. For kube-proxy a version would set only the tag. */
const earlier = {
  kubeProxy: { mode: "iptables", image: imageNames.kubeProxy },
  network: { plugin: "flannel", version: versions.flannel },
};

/** No worker is listed: a rollout needs only the API. */
export const atRest = { ...earlier, hosts: undefined };

export function stackWith(change: Change, rollout?: object) {
  const section = change.agent === "flannel" ? "network" : "kubeProxy";
  const settings = change.image ? wrongImageOf(change).settings : change.settings;
  return { ...atRest, [section]: { ...earlier[section], ...settings }, rollout };
}

export async function setUpCluster() {
  await startFrom(earlier);
  const addCard = (number: number) =>
    `ip link add ${spareInterface} up type bridge && ip address add 192.168.77.${number}/24 dev ${spareInterface}`;
  await Promise.all([
    loadWrongImages(coreOnly ? chosen : withWrongImage),
    startWorkload(),
    ...nodes.map((node, index) => on(node, addCard(index + 1))),
  ]);
}

/** Goes back without the gate, so that a fault of the gate cannot spoil later tests. */
export async function revert() {
  succeeded(await up({ ...atRest, rollout: { ...allAtOnce, gate: "readiness" } }));
}
