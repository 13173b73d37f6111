// From a real Calico that systemd runs to the DaemonSet.
import { beforeAll, expect, test } from "vitest";
import { versions } from "../../lab/versions";
import { expectNoChanges, failed, impatient, podIdentities, succeeded, up } from "../harness";
import { lossesDuring, startClients, stopClients } from "../rollout/clients";
import { cp1, deniedRequests, endpoints, etcdctl, expectPolicyEnforced, onEach, w1, w2 } from "./cluster";
import { expectCutOver, expectOldService, oldEtcdFiles, oldNameOf } from "./old-service";
import { buildOldCluster } from "./unit-calico";

const nodes = [cp1, w1, w2];
const version = versions.olderCalico;

export function cutoverOnEtcd() {
  const network = { plugin: "calico", version, datastore: "etcd", encapsulation: "none", handover: { unit: "calico" } };
  const stack = { network, etcd: { endpoints, ...oldEtcdFiles }, kubeProxy: undefined, hosts: undefined };
  beforeAll(() => buildOldCluster(true).then(startClients));

  test("a node that fails gets its unit back", async () => {
    const output = failed(
      await up({
        ...stack,
        network: { ...network, felix: { interfacePrefix: "none" } },
        rollout: { ...impatient, nodeTimeout: "40s" },
      }),
    );
    expect(output).toMatch(/w1: handing over from calico.service[^]*Restored calico.service.* on w1: traffic flows/);
    await expectOldService(nodes, "calico");
  });

  test("it is cut over in two runs, with its nodes' names and no lost connection", async () => {
    const lost = await lossesDuring("cutover", async () => {
      succeeded(await up({ ...stack, rollout: { stopAfterWave: 1 } }));
      expect(await onEach(nodes, "systemctl is-active calico || true")).toEqual(["active", "inactive", "active"]);
      succeeded(await up(stack));
    });
    await expectCutOver(nodes, "calico");
    const prefix = "/calico/resources/v3/projectcalico.org/nodes/";
    expect((await etcdctl(`get --prefix --keys-only ${prefix}`)).match(/\S+/g)).toEqual(
      nodes.map((node) => prefix + oldNameOf(node)),
    );
    expect([lost, await deniedRequests()]).toEqual([0, []]);
    await stopClients();
    await expectPolicyEnforced();
    const pods = await podIdentities();
    succeeded(await up({ ...stack, network: { ...network, handover: undefined } }));
    expect(await podIdentities()).toEqual(pods);
  });
}

export function cutoverOnKubernetes() {
  const network = { plugin: "calico", version, handover: { unit: "calico" } };
  const stack = { network, kubeProxy: undefined, hosts: undefined };
  beforeAll(() => buildOldCluster(false).then(startClients));

  test("it is cut over with no lost connection", async () => {
    const lost = await lossesDuring("cutover with VXLAN", async () => succeeded(await up(stack)));
    await expectCutOver(nodes, "calico", ({ name }) => name);
    expect([lost, await deniedRequests()]).toEqual([0, []]);
    await stopClients();
    await expectPolicyEnforced();
    await expectNoChanges(stack);
  });
}
