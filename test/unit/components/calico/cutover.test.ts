import { describe, expect, test } from "vitest";
import { paths } from "../../../../cluster/api/paths";
import {
  afterRun,
  altered,
  backend,
  bare,
  calico,
  calicoOnEtcd,
  type Cluster,
  down,
  specs,
  steps,
  stepsOf,
  stored,
  variablesOf,
} from "../../support/calico";
import { check, nodesUpTo, plan } from "../../support/facts";

describe("the cutover", () => {
  const handover = { unit: "calico" };
  const label = "projectcalico.org/ds-ready";
  const pool = { cidr: "10.244.0.0/16", ipipMode: "Always", natOutgoing: true };
  const oldController = { collection: paths.deployments("kube-system"), name: "calico-policy-controller", object: {} };
  const onUnits = (more: Partial<Cluster> = {}) =>
    bare({
      nodes: nodesUpTo(4).map((each) => ({ ...each, health: "ready" })),
      objects: [stored("IPPool", "old", pool), oldController],
      ...more,
    });
  const args = calico({ handover }, { rollout: { maxUnavailable: "100%" } });
  const pace = (own: object, cluster: Cluster) => plan(own, cluster).plugin.waves.at(-1)!.policy.maxUnavailable;
  const midway = () =>
    altered(afterRun(args, onUnits()), "w2", { labels: { ...bare().nodes[1]!.labels, [label]: "false" } });

  test("checks the nodes first, and replaces the policy controller before any of them changes", () => {
    const { plan: planned, notices } = check(args, down(onUnits()));
    expect(stepsOf(planned)).toEqual(["check", "crds", "pools", "controllers", "waves"]);
    expect(notices).toMatch(/calico-policy-controller is deleted.*new Deployment calico-kube-controllers.*is probed/);
    expect(planned.plugin.cutoverCheck).toMatchObject({
      nodes: ["cp1", "w1", "w3"],
      handover: { unit: "calico.service", label },
      images: [{ image: expect.stringContaining("calico/cni:") }, { image: expect.stringContaining("calico/node:") }],
    });
  });

  test("goes one node at a time, also in a rerun, and later changes at the stack's pace", () => {
    const later = { ...args, network: { ...args.network, mtu: 1400 } };
    expect([pace(args, onUnits()), pace(args, midway()), pace(later, afterRun(args, onUnits()))]).toEqual([
      1,
      1,
      "100%",
    ]);
    expect(steps(args, midway())).toEqual(["waves"]);
  });

  test("may leave the stack once it is done, and not before", () => {
    expect(check(calico(), afterRun(args, onUnits()))).toMatchObject({ problems: [], notices: "" });
    expect(check(calico(), midway()).refusal).toContain("is unfinished on w2");
  });

  test("saves for a rollback every file that it retires", () => {
    const { files, handover: moved } = plan(args, onUnits()).plugin.waves.at(-1)!.change.move;
    const old = ["/etc/cni/net.d/10-calico.conf", "/etc/cni/net.d/10-canal.conf"];
    expect(moved!.cutover!.files).toEqual(old);
    expect(files).toEqual(expect.arrayContaining([...old, ...old.map((file) => `${file}.retired`)]));
  });

  test("routes as the running Calico does, and neither changes nor makes a pool", () => {
    expect(backend(args, onUnits())).toBe("bird");
    expect(specs(afterRun(args, onUnits()), "ippools")).toEqual({ old: pool });
    expect(check(calico({ handover, encapsulation: "vxlan" }), onUnits()).refusal).toContain("after the cutover");
    expect(check(args, onUnits({ objects: [] })).refusal).toContain("needs a migration with calico-upgrade");
  });

  test("on etcd must be told the encapsulation, and leaves a node its stored name", () => {
    const cluster = onUnits({ objects: [] });
    expect(check(calicoOnEtcd({ handover }), cluster).problems).toMatchObject([{ path: "weft:network.encapsulation" }]);
    const planned = plan(calicoOnEtcd({ handover, encapsulation: "ipip" }), cluster);
    expect(planned.plugin.globals.before!.globals[0]!.entries).toMatchObject([{ required: expect.any(String) }]);
    expect(planned.plugin.cutoverCheck!.handover.cutover!.prepare.containers[0]!.command).toContain("keep");
    expect(variablesOf(planned)).not.toHaveProperty("NODENAME");
  });
});
