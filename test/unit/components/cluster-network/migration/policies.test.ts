import { describe, expect, test } from "vitest";
import { after, check, type Cluster, finished, running, toCilium } from "../../../support/migration";

const friends = { podSelector: { matchLabels: { friend: "yes" } } };
const policy = (name: string, spec: object) => ({
  metadata: { namespace: "shop", name, uid: `uid-${name}`, generation: 1 },
  spec: { podSelector: { matchLabels: { app: "db" } }, policyTypes: ["Ingress"], ...spec },
});
const denyAll = policy("deny-all", {});
const fromFriends = policy("friends", { ingress: [{ from: [friends], ports: [{ port: 5432, protocol: "TCP" }] }] });

const exceptionsOf = (choice: string | undefined, cluster: Cluster): any[] | undefined =>
  check(toCilium(0, { policies: choice }), cluster).plan.migration?.mixed?.preparation?.exceptions?.objects as any;
const withPolicies = (...policies: object[]): Cluster => ({ ...running(), policies });

test("policies that would be enforced for the first time are refused by name, until the stack chooses", () => {
  const cluster = withPolicies(denyAll, fromFriends);
  const findings = /first time.*: shop\/deny-all, shop\/friends\.\s+.*not exact across the two: shop\/friends\./;
  expect(check(toCilium(0), cluster).refusal).toMatch(findings);
  expect(check(toCilium(0, { policies: "byport" }), cluster)).toMatchObject({
    problems: [],
    notices: expect.stringMatching(findings),
  });
});

test("with no policy nothing is asked, and nothing is written", () => {
  expect([check(toCilium(0), running()).problems, exceptionsOf(undefined, running())]).toEqual([[], undefined]);
});

describe("byPort", () => {
  test("admits the old plugin's pods on a rule's ports, and denies nothing by itself", () => {
    const [{ metadata, spec }, ...others] = exceptionsOf("byPort", withPolicies(denyAll, fromFriends))!;
    const toPorts = [{ ports: [{ port: "5432", protocol: "TCP" }] }];
    expect([others, metadata.namespace, metadata.ownerReferences[0].uid]).toEqual([[], "shop", "uid-friends"]);
    expect(spec).toEqual({
      endpointSelector: fromFriends.spec.podSelector,
      enableDefaultDeny: { ingress: false, egress: false },
      ingress: [
        { fromEntities: ["unmanaged"], toPorts },
        { fromCIDR: ["10.244.0.0/16"], toPorts },
      ],
    });
  });

  test.each([
    ["an ipBlock", { ingress: [{ from: [{ ipBlock: { cidr: "192.0.2.0/24" } }] }] }],
    ["everyone", { ingress: [{ ports: [{ port: 80 }] }] }],
    ["pods, in a direction that the policy does not cover", { egress: [{ to: [friends] }] }],
  ])("opens nothing for a rule that admits %s", (_, spec) => {
    expect(exceptionsOf("byPort", withPolicies(policy("other", spec)))).toBeUndefined();
  });

  test("keeps a port's name towards Cilium's pods, and opens its protocol towards the others", () => {
    const ports = [{ port: "dns", protocol: "UDP" }];
    const both = {
      policyTypes: ["Ingress", "Egress"],
      ingress: [{ from: [friends], ports }],
      egress: [{ to: [friends], ports }],
    };
    const [{ spec }] = exceptionsOf("byPort", withPolicies(policy("both", both)))!;
    expect([spec.ingress[0].toPorts, spec.egress[0].toPorts]).toEqual([
      [{ ports }],
      [{ ports: [{ port: "0", protocol: "UDP" }] }],
    ]);
  });

  test("is written again only if it differs", () => {
    const cluster = withPolicies(fromFriends);
    const [object] = exceptionsOf("byPort", cluster)!;
    const having = (live: object): Cluster => ({ ...cluster, ofPlugins: [{ collection: "", name: "", object: live }] });
    expect(exceptionsOf("byPort", having(object))).toBeUndefined();
    expect(exceptionsOf("byPort", having({ ...object, spec: { ...object.spec, ingress: [] } }))).toEqual([object]);
    expect(exceptionsOf("byPort", { ...having(object), policies: [] })).toEqual([]);
  });
});

test("open is one exception for all pods, and so for later policies too", () => {
  expect(exceptionsOf("open", running())).toMatchObject([
    { kind: "CiliumClusterwideNetworkPolicy", spec: { endpointSelector: {} } },
  ]);
});

describe("on the way to a plugin that enforces none", () => {
  const toFlannel = (more: object) => ({
    ...finished,
    migration: { to: { plugin: "flannel" }, podCidr: "10.244.0.0/16", nodes: 0, ...more },
  });
  const object = { kind: "CiliumNetworkPolicy", metadata: { namespace: "shop", name: "l7" } };
  const cluster = (): Cluster => ({
    ...after(finished, after(toCilium("100%"), running())),
    policies: [denyAll],
    ofPlugins: [{ collection: "/apis/cilium.io/v2/ciliumnetworkpolicies", name: "l7", object }],
  });

  test("the policies that end are refused by name, until the stack accepts that", () => {
    expect(check(toFlannel({ policies: "open" }), cluster()).refusal).toMatch(
      /stop holding.*shop\/deny-all, CiliumNetworkPolicy shop\/l7/,
    );
    expect(check(toFlannel({ policies: "open", dropPolicies: true }), cluster()).problems).toEqual([]);
  });

  test("byPort is refused beside policies of Cilium's own kinds", () => {
    expect(check(toFlannel({ policies: "byPort", dropPolicies: true }), cluster()).refusal).toContain("choose `open`");
  });
});

test("credentials that may not list policies move no node", () => {
  expect(check(toCilium(1), { ...running(), ofPlugins: "forbidden" }).refusal).toContain("may not list");
});

test.each([
  ["cilium", "exact", "cannot be exact"],
  ["calico", "open", "are always exact"],
  ["calico", undefined, "Set it to `exact`"],
])("on the way to %s, %s is refused", (plugin, policies, reason) => {
  expect(check(toCilium(0, { to: { plugin }, policies }), withPolicies(denyAll)).refusal).toContain(reason);
});

test.each([
  [{ cidr: "10.244.3.0/24" }, true],
  [{ cidr: "0.0.0.0/0" }, true],
  [{ cidr: "0.0.0.0/0", except: ["10.0.0.0/8"] }, false],
  [{ cidr: "192.0.2.0/24" }, false],
  [{ cidr: "fd00::/8" }, false],
])("an ipBlock of %j is named as one that admits pods: %s", (ipBlock, isNamed) => {
  const { refusal } = check(toCilium(0), withPolicies(policy("block", { ingress: [{ from: [{ ipBlock }] }] })));
  expect(refusal.includes("ipBlock in a pod range, and will admit other pods than they do now: shop/block")).toBe(
    isNamed,
  );
});
