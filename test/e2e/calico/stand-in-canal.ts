// Canal on etcd with its real flanneld, and stand-ins for Calico's programs.
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { flanneld } from "../../lab/build/go";
import { imageNames } from "../../lab/build/images";
import { on } from "../../lab/machine";
import { versions } from "../../lab/versions";
import {
  devSettings,
  expectNoChanges,
  failed,
  inLab,
  kubectl,
  leftovers,
  preview,
  pulumiCommand,
  startFrom,
  succeeded,
  thorough,
  up,
} from "../harness";
import { cp1, endpoints, etcdctl, inSystem, onEach, w1 } from "./cluster";
import {
  copyCertificates,
  expectCutOver,
  expectOldService,
  oldEtcdFiles,
  oldNameOf,
  startPolicyController,
  startUnit,
} from "./old-service";

const nodes = [cp1, w1];
const prefix = "/lab/network";
const network = {
  plugin: "canal",
  version: versions.calicoStandIn,
  datastore: "etcd",
  subnetLength: 25,
  certDir: "/etc/lab/canal",
};
const stack = {
  network,
  etcd: { endpoints, prefix },
  hosts: { cp1: devSettings.hosts.cp1, w1: devSettings.hosts.w1 },
  kubeProxy: undefined,
};

async function mayUseConstraint(account: string) {
  const as = `--as system:serviceaccount:kube-system:${account}`;
  const question = `kubectl auth can-i use securitycontextconstraints.security.openshift.io/privileged ${inSystem} ${as}`;
  return (await inLab(question.split(" "))).stdout.trim();
}

/** Leaves the pod network to a unit, as if Weft had never been here. */
async function moveToUnit() {
  succeeded(await inLab(pulumiCommand("destroy --yes --skip-preview", stack)));
  await kubectl(
    `delete daemonsets,deployments,configmaps ${inSystem} --selector app.kubernetes.io/managed-by=weft --cascade=foreground`,
  );
  await kubectl("annotate nodes --all weft/probed-canal-");
  const { caCert, clientCert, clientKey } = oldEtcdFiles;
  const flags = `--ip-masq --etcd-endpoints ${endpoints[0]} --etcd-prefix ${prefix} --etcd-cafile ${caCert} --etcd-certfile ${clientCert} --etcd-keyfile ${clientKey}`;
  const oldConfig = { name: "canal", cniVersion: "0.3.1", type: "flannel", delegate: { type: "calico" } };
  await Promise.all(
    nodes.map(async (node) => {
      await copyCertificates(node);
      await on(node, "install /dev/stdin /usr/local/bin/flanneld", { inputFile: join(flanneld.directory, "flanneld") });
      await on(node, "cd /etc/cni/net.d; cat >10-canal.conf; rm 10-canal.conflist", {
        input: JSON.stringify(oldConfig),
      });
      await startUnit(
        node,
        `Environment=NODENAME=${oldNameOf(node)}\nExecStart=/usr/local/bin/flanneld ${flags} --iface ${node.address}`,
      );
    }),
  );
  await startPolicyController({ containers: [{ name: "old", image: imageNames.busybox, command: ["sleep", "9999"] }] });
}

function addSecurityConstraints() {
  const [group, plural] = ["security.openshift.io", "securitycontextconstraints"];
  return kubectl("create --filename -", {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: "Cluster",
      names: { kind: "SecurityContextConstraints", plural },
      versions: [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }],
    },
  });
}

/** Starts with no stack deployed. */
export function standInCanal() {
  test("flanneld reads the config that the Command wrote, with each node's own certificate", async () => {
    expect(succeeded(await up(stack))).toContain("traffic flows on cp1, w1");
    expect((await etcdctl(`get --prefix --keys-only ${prefix}/subnets`)).match(/-25$/gm)).toHaveLength(2);
    expect(
      await onEach(nodes, "cd /etc/lab/canal; stat --format %a . key.pem; openssl x509 -noout -subject -in cert.crt"),
    ).toEqual(nodes.map(({ name }) => `750\n600\nsubject=CN = weft-node-${name}`));
    expect([await mayUseConstraint("canal-node"), await leftovers()]).toEqual(["no", []]);
  });

  test("a second run needs no SSH, and another subnet length is refused", thorough, async () => {
    await expectNoChanges({ ...stack, ssh: { knownHosts: "/nowhere" } });
    expect(failed(await preview({ ...stack, network: { ...network, subnetLength: 24 } }))).toContain(
      "strand the leases",
    );
  });

  describe("the cutover from a unit", () => {
    const cutover = {
      ...stack,
      network: { ...network, handover: { unit: "calico" } },
      etcd: { ...stack.etcd, ...oldEtcdFiles },
    };
    beforeAll(() => startFrom(stack));
    beforeAll(() => Promise.all([moveToUnit(), addSecurityConstraints()]));

    test("is refused while a unit runs Calico 2.x", thorough, async () => {
      const dropIn = "/etc/systemd/system/calico.service.d/image.conf";
      await on(w1, `install -D -m 644 /dev/stdin ${dropIn} && systemctl daemon-reload`, {
        input: "[Service]\nEnvironment=IMAGE=quay.io/calico/node:v2.6.7\n",
      });
      expect(failed(await up(cutover))).toMatch(/cannot begin[^]*w1[^]*v2\.6\.7.*needs a migration/);
      await on(w1, `rm ${dropIn} && systemctl daemon-reload`);
      await expectOldService(nodes, "canal");
    });

    test("gives every node its unit and its CNI config back if the last one fails", async () => {
      await on(cp1, "install -D /dev/null /var/lib/calico/fail");
      expect(failed(await up(cutover))).toMatch(
        /w1: traffic flows[^]*told to fail[^]*Restored calico.service.* on cp1, w1: traffic flows/,
      );
      await expectOldService(nodes, "canal");
    });

    test("retires them once that is fixed, and grants the privileged SCC", async () => {
      await on(cp1, "rm /var/lib/calico/fail");
      succeeded(await up(cutover));
      await expectCutOver(nodes, "canal");
      expect(await Promise.all(["canal-node", "calico-kube-controllers", "default"].map(mayUseConstraint))).toEqual([
        "yes",
        "yes",
        "no",
      ]);
      await expectNoChanges(cutover);
    });
  });
}
