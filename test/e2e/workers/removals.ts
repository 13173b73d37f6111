import { beforeAll, expect, test } from "vitest";
import { imageNames } from "../../lab/build/images";
import { on } from "../../lab/machine";
import {
  expectNoChanges,
  failed,
  fetchFrom,
  get,
  kubectl,
  leftovers,
  names,
  podIdentities,
  startFrom,
  startWebPod,
  succeeded,
  thorough,
  up,
} from "../harness";
import { loginsOn, theirPod, w2, workers } from "./machines";

const ownOfW2 = () => (workers().hosts.w2 as { join: object }).join;
const removed = () => workers({ w2: { state: "removed", join: { ...ownOfW2(), drainTimeout: "5s" } } });

export function removals() {
  beforeAll(() => startFrom(workers()));

  test("a drain that a disruption budget blocks resets nothing", async () => {
    const spec = {
      nodeName: "w2",
      terminationGracePeriodSeconds: 0,
      containers: [{ name: "db", image: imageNames.busybox, command: ["sleep", "9999"] }],
    };
    await kubectl("create --filename -", {
      apiVersion: "v1",
      kind: "Pod",
      metadata: { name: "db", labels: { app: "db" } },
      spec,
    });
    await kubectl("create poddisruptionbudget db --selector app=db --min-available 1");
    await kubectl("wait pod/db --for condition=Ready --timeout 90s");
    await kubectl("wait poddisruptionbudget/db --for jsonpath={.status.currentHealthy}=1");

    const logins = await loginsOn(w2);
    const output = failed(await up(removed()));
    expect(output).toMatch(
      /these hosts have not been reset.\s+w2:\s+default\/db: The disruption budget db needs 1 healthy pods/,
    );
    expect([(await get("node w2")).spec.unschedulable, (await get("pod db")).status.phase]).toEqual([true, "Running"]);
    expect(await loginsOn(w2)).toEqual(logins);
  });

  test("reverting the stack ends the cordon", thorough, async () => {
    succeeded(await up(workers()));
    expect((await get("node w2")).spec.unschedulable).toBeUndefined();
  });

  test("a removed worker loses its Node, its join and the network's host artifacts, and nothing else", async () => {
    await kubectl("delete poddisruptionbudget db");
    await on(
      w2,
      `iptables -t nat -N THEIRS && iptables -t nat -A POSTROUTING -j THEIRS && nft add table ip theirs
       ip link add theirs0 type bridge && touch /etc/cni/net.d/99-theirs.txt`,
    );
    const listArtifacts =
      "ip -br link; iptables-save; nft list tables; find /etc/cni /opt/cni /etc/kubernetes /var/lib/cni /run/flannel ! -type d 2>/dev/null; true";
    const own = /cni0|flannel|KUBE-|cbr0\/|kubelet\.conf|ca\.crt|node-kubeconfig|weft/gi;
    expect(new Set((await on(w2, listArtifacts)).toLowerCase().match(own)).size).toBe(8);

    const withDefaultTimeout = workers({ w2: { state: "removed" } });
    expect(succeeded(await up(withDefaultTimeout))).toContain("deleted Node w2");
    const left = await on(w2, listArtifacts);
    expect(left.match(own), left).toBeNull();
    for (const theirs of ["-j THEIRS", "table ip theirs", "theirs0", "99-theirs.txt", theirPod, "bin/bridge"]) {
      expect(left).toContain(theirs);
    }
    expect(await on(w2, "ctr --namespace k8s.io tasks list --quiet")).toBe("");
    expect([await names("nodes"), await names("pods --all-namespaces --field-selector spec.nodeName=w2")]).toEqual([
      ["cp1", "w1"],
      [],
    ]);
    await expectNoChanges(withDefaultTimeout);
  });

  test("it joins again and passes the probe, and no other pod restarts", async () => {
    const before = await podIdentities();
    expect(succeeded(await up(workers()))).toContain("traffic flows on w2");
    expect(await podIdentities()).toEqual(expect.arrayContaining(before));
    const [[onW2]] = await Promise.all([startWebPod("w2"), startWebPod("w1")]);
    expect([await fetchFrom("w1", onW2!), await leftovers()]).toEqual(["w2", []]);
  });
}
