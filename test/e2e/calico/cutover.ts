// From a real Calico that systemd runs, on etcd and with BGP, to the DaemonSet.
import { beforeAll, expect, test } from "vitest";
import { on } from "../../lab/machine";
import type { LabNode } from "../../lab/topology";
import { versions } from "../../lab/versions";
import { failed, impatient, kubectl, podIdentities, succeeded, up } from "../harness";
import { lossesDuring, startClients, stopClients } from "../rollout/clients";
import { cp1, deniedRequests, endpoints, etcdctl, expectPolicyEnforced, inSystem, onEach, w1, w2 } from "./cluster";
import {
  copyCertificates,
  expectCutOver,
  expectOldService,
  oldEtcdFiles,
  oldNameOf,
  startPolicyController,
  startUnit,
} from "./old-service";

const nodes = [cp1, w1, w2];
const version = versions.olderCalico;
const { caCert, clientCert, clientKey } = oldEtcdFiles;
const datastore = {
  DATASTORE_TYPE: "etcdv3",
  ETCD_ENDPOINTS: endpoints[0],
  ETCD_CA_CERT_FILE: caCert,
  ETCD_CERT_FILE: clientCert,
  ETCD_KEY_FILE: clientKey,
};
const kubeconfig = "/etc/calico/certs/kubeconfig";
const ctr = "/usr/bin/ctr --namespace k8s.io";
const bind = (folder: string, inside = folder) => `--mount type=bind,src=${folder},dst=${inside},options=rbind:rw`;

async function installOldCalico(node: LabNode) {
  await copyCertificates(node);
  await on(node, `cat >${kubeconfig}`, { input: await on(cp1, "cat /etc/kubernetes/admin.conf") });
  await on(
    node,
    `mkdir -p /var/run/calico /var/lib/calico /etc/cni/net.d
    ${ctr} run --rm ${bind("/opt/cni/bin", "/out")} quay.io/calico/cni:${version} copy cp calico calico-ipam /out`,
  );
  const plugin = {
    name: "k8s-pod-network",
    cniVersion: "0.3.1",
    type: "calico",
    nodename: oldNameOf(node),
    ...Object.fromEntries(Object.entries(datastore).map(([name, value]) => [name.toLowerCase(), value])),
    ipam: { type: "calico-ipam" },
    policy: { type: "k8s" },
    kubernetes: { kubeconfig },
  };
  await on(node, "cat >/etc/cni/net.d/10-calico.conf", { input: JSON.stringify(plugin) });
  const variables = {
    ...datastore,
    NODENAME: oldNameOf(node),
    IP: node.address,
    CALICO_IPV4POOL_CIDR: "10.244.0.0/16",
    CALICO_IPV4POOL_IPIP: "Never",
    CALICO_MANAGE_CNI: "false",
    CALICO_DISABLE_FILE_LOGGING: "true",
    FELIX_DEFAULTENDPOINTTOHOSTACTION: "ACCEPT",
    FELIX_IPV6SUPPORT: "false",
  };
  const flags = [
    ...Object.entries(variables).map(([name, value]) => `--env ${name}=${value}`),
    ...["/etc/calico/certs", "/var/run/calico", "/var/lib/calico"].map((folder) => bind(folder)),
  ];
  await startUnit(
    node,
    [
      `ExecStartPre=-${ctr} containers delete calico`,
      `ExecStart=${ctr} run --rm --privileged --net-host ${flags.join(" ")} quay.io/calico/node:${version} calico`,
      `ExecStop=-${ctr} tasks delete --force calico`,
    ].join("\n"),
  );
}

async function buildOldCluster() {
  const join = await on(cp1, "kubeadm token create --print-join-command");
  await onEach([w1, w2], join);
  for (const node of nodes) await installOldCalico(node);
  const variables = {
    ...datastore,
    KUBECONFIG: kubeconfig,
    ENABLED_CONTROLLERS: "policy,namespace,serviceaccount,workloadendpoint",
  };
  await startPolicyController({
    containers: [
      {
        name: "controller",
        image: `quay.io/calico/kube-controllers:${version}`,
        env: Object.entries(variables).map(([name, value]) => ({ name, value })),
        securityContext: { runAsUser: 0 },
        volumeMounts: [{ name: "certs", mountPath: "/etc/calico/certs" }],
      },
    ],
    volumes: [{ name: "certs", hostPath: { path: "/etc/calico/certs" } }],
  });
  await kubectl(`wait deployment/coredns ${inSystem} --for condition=Available --timeout 120s`);
  await startClients();
}

export function cutover() {
  const network = { plugin: "calico", version, datastore: "etcd", encapsulation: "none", handover: { unit: "calico" } };
  const stack = { network, etcd: { endpoints, ...oldEtcdFiles }, kubeProxy: undefined, hosts: undefined };
  beforeAll(buildOldCluster);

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
