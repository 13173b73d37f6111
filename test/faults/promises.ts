// What must hold after a recovery. The hosts and kubectl are the judges, and Weft must agree.
import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { everythingInPlain, expectNoChanges, get, inLab, leftovers, succeeded } from "../e2e/harness";
import { nodes } from "../e2e/rollout/agents";
import { on } from "../lab/machine";
import { identityFile } from "../lab/ssh";
import type { LabNode } from "../lab/topology";
import { handoverLabel, type Layout, membersOf, stackOf } from "./layout";
import { brokenPaths } from "./traffic";

const lines = (text: string) => text.split("\n").filter(Boolean);

const whatRuns = `
  systemctl is-active --quiet kubelet && echo kubelet
  systemctl is-active --quiet kube-proxy && systemctl is-enabled --quiet kube-proxy && echo unit
  for pid in $(pgrep --oldest --exact kube-proxy); do
    grep -sho 'syncPeriod: .*' /proc/$pid/root/var/lib/kube-proxy/config.conf
  done
  grep -sho '"mtu": [0-9]*' /etc/cni/net.d/*; true`;

async function expectSettingsOn(node: LabNode, layout: Layout) {
  const proxy = layout.proxy === "unit" ? "unit" : `syncPeriod: ${layout.syncSeconds}s`;
  const wanted = membersOf(layout).includes(node) ? ["kubelet", proxy, `"mtu": ${layout.mtu}`] : [];
  expect(lines(await on(node, whatRuns)), `what ${node.name} runs`).toEqual(wanted);
}

async function leftOnHost(node: LabNode, layout: Layout) {
  const paths = [
    "/tmp/tmp.* /etc/kubernetes/bootstrap-kubelet.conf /etc/tmpfiles.d/weft-* /etc/cni/net.d/*.part /opt/cni/bin/*.part",
    layout.proxy === "unit" && "/etc/systemd/system/kube-proxy.service.d /var/lib/weft/handover/*",
    !membersOf(layout).includes(node) &&
      "/etc/kubernetes/{kubelet.conf,weft-*,pki/*} /etc/modules-load.d/weft-* /sys/class/net/{cni0,flannel.1}",
  ];
  const found = await on(node, `ls -d ${paths.filter(Boolean).join(" ")} 2>/dev/null; pgrep -lx kubeadm; true`);
  return lines(found).map((each) => `${node.name}: ${each}`);
}

async function leftOnNodes({ proxy }: Layout) {
  const { items } = await get("nodes");
  return items.flatMap(({ metadata: { name, labels, annotations }, spec }: any) => {
    const label = labels[handoverLabel];
    const marks = [
      ...(spec.taints ?? []).map(({ key }: any) => key).filter((key: string) => key.startsWith("weft/")),
      ...["weft/cordoned", "weft/drained", "weft/trouble"].filter((key) => key in annotations),
      ...(label === "false" || (label && proxy === "unit") ? [`${handoverLabel}=${label}`] : []),
    ];
    return marks.map((mark) => `Node ${name}: ${mark}`);
  });
}

async function secretsInPlain() {
  const everything = await everythingInPlain(nodes);
  const keyLine = readFileSync(identityFile, "utf8").split("\n")[3]!;
  return [
    ...(/\bweft[a-z\d]{2}\.[a-z\d]{16}\b/.test(everything) ? ["a join token"] : []),
    ...(everything.includes(keyLine) ? ["the SSH key"] : []),
  ];
}

async function expectNothingLeft(layout: Layout) {
  const found = await Promise.all([leftovers(), leftOnNodes(layout), ...nodes.map((node) => leftOnHost(node, layout))]);
  expect(found.flat(), "left behind").toEqual([]);
}

export async function expectPromisesKept(layout: Layout, trafficSeconds: number) {
  const members = membersOf(layout).map(({ name }) => name);
  const checks = [
    expectNoChanges(stackOf(layout)),
    inLab(["weft", "status"]).then(succeeded),
    expectNothingLeft(layout),
    brokenPaths(members, trafficSeconds).then((broken) => expect(broken, "paths without traffic").toEqual([])),
    get("nodes").then(({ items }) => expect(items.map(({ metadata }: any) => metadata.name)).toEqual(members)),
  ];
  await Promise.allSettled(checks);
  await Promise.all([...checks, ...nodes.map((node) => expectSettingsOn(node, layout))]);
  expect(await secretsInPlain(), "secrets in plain text").toEqual([]);
}
