// A cluster whose pod network is a systemd unit, and what must be true of it before and after a cutover.
import { expect } from "vitest";
import { on } from "../../lab/machine";
import type { LabNode } from "../../lab/topology";
import { get, kubectl, leftovers, names } from "../harness";
import { cp1, etcdFiles, inSystem, onEach } from "./cluster";

const unitFile = "/lib/systemd/system/calico.service";
const certificates = "/etc/calico/certs";

export const oldEtcdFiles = {
  caCert: `${certificates}/ca.crt`,
  clientCert: `${certificates}/client.crt`,
  clientKey: `${certificates}/client.key`,
};

/** Not the Node's name, so that a cutover that loses it shows. */
export const oldNameOf = ({ name }: LabNode) => `${name}.old`;

export async function copyCertificates(node: LabNode) {
  const { caCert, clientCert, clientKey } = oldEtcdFiles;
  const copies = { [caCert]: etcdFiles.ca, [clientCert]: etcdFiles.cert, [clientKey]: etcdFiles.key };
  for (const [to, from] of Object.entries(copies)) {
    await on(node, `install -D -m 600 /dev/stdin ${to}`, { input: await on(cp1, `cat ${from}`) });
  }
}

export function startUnit(node: LabNode, service: string) {
  const input = `[Service]\nRestart=always\n${service}\n[Install]\nWantedBy=multi-user.target\n`;
  return on(node, `cat >${unitFile} && systemctl enable --now calico`, { input });
}

export function startPolicyController(pod: object) {
  const labels = { "k8s-app": "calico-policy" };
  const spec = { hostNetwork: true, terminationGracePeriodSeconds: 0, tolerations: [{ operator: "Exists" }], ...pod };
  return kubectl(`create ${inSystem} --filename -`, {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: "calico-policy-controller" },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  });
}

async function stateOf(nodes: LabNode[]) {
  const script = `systemctl is-active calico; systemctl is-enabled calico 2>/dev/null
    cd /lib/systemd/system; ls calico*; cd /etc/cni/net.d; ls *.conf *.conflist 2>/dev/null; true`;
  const labels = (await get("nodes")).items.map(({ metadata }: any) => metadata.labels["projectcalico.org/ds-ready"]);
  return (await onEach(nodes, script)).map((lines, index) => [labels[index], ...lines.split("\n")]);
}

export async function expectOldService(nodes: LabNode[], plugin: string) {
  expect(await stateOf(nodes)).toEqual(
    nodes.map(() => [undefined, "active", "enabled", "calico.service", `10-${plugin}.conf`]),
  );
  expect([await names(`daemonsets ${inSystem}`), await leftovers()]).toEqual([["kube-proxy"], []]);
}

export async function expectCutOver(nodes: LabNode[], plugin: string, nameOf = oldNameOf) {
  expect(await stateOf(nodes)).toEqual(
    nodes.map(() => ["true", "inactive", "calico-legacy.service.bak", `10-${plugin}.conflist`]),
  );
  expect(await onEach(nodes, "cat /var/lib/calico/nodename")).toEqual(nodes.map(nameOf));
  expect([await names(`deployments ${inSystem}`), await leftovers()]).toEqual([
    ["calico-kube-controllers", "coredns"],
    [],
  ]);
}
