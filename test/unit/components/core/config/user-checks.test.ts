import * as pulumi from "@pulumi/pulumi";
import { describe, expect, test } from "vitest";
import { readSettings } from "../../../../../cli/images/settings";
import { unknownCredential } from "../../../../../components/core/config/credentials";
import { describeProblems } from "../../../../../components/core/config/diagnostics";
import { stackSchema } from "../../../../../components/cluster-network/settings";
import { parseSettings } from "../../../../../components/core/config/section";
import { awaitArguments } from "../../../../../components/core/resources/arguments";
import { selfSigned } from "../../../support/certificates";
import { Sandbox } from "../../../support/files";

function read(sections: object): any {
  const parsed = parseSettings(stackSchema, { network: { plugin: "flannel" }, ...sections });
  return parsed.problems ? describeProblems(parsed.problems) : parsed.settings.rollout.checks;
}

const checks = (given: unknown) => read({ rollout: { checks: given } });
const url = "https://shop.invalid/?key=hunter2";
const server = "https://prometheus.invalid";
const ca = selfSigned("/CN=ca");

test("there are none by default", () => {
  expect([read({}), checks(null), checks([])]).toEqual([[], [], []]);
});

test("each kind is read, and named by its place", () => {
  expect(
    checks([
      { url, status: "200, 401", headers: { "X-Try": 1 }, token: "abc\n" },
      { name: "up", prometheus: "up", server, user: "me", password: " a ", timeout: "2m" },
      { command: "./smoke", env: { DRY: true, EMPTY: "" } },
    ]),
  ).toEqual([
    {
      kind: "url",
      name: "checks[0]",
      timeoutSeconds: 30,
      url,
      status: [200, 401],
      headers: { "X-Try": "1" },
      token: "abc",
    },
    { kind: "prometheus", name: "up", timeoutSeconds: 120, url: server, query: "up", user: "me", password: " a " },
    { kind: "command", name: "checks[2]", timeoutSeconds: 30, command: "./smoke", env: { DRY: "true", EMPTY: "" } },
  ]);
});

test("a CA's file is read, without a key that is in it", () => {
  expect(checks({ url, caCert: new Sandbox().write("ca.pem", ca.key + ca.cert) })[0].caCert).toBe(ca.cert);
});

test.each<[unknown, string]>([
  ["curl -u me:hunter2", "must be a map of settings"],
  [{ token: "hunter2" }, "this has none"],
  [{ url, command: "echo hunter2" }, "this has url and command"],
  [{ url: "ftp://me:hunter2@host" }, "not an http or https URL"],
  [{ url: "host/?key=hunter2" }, "not an http or https URL"],
  [{ url, tokn: "hunter2" }, "Did you mean token?"],
  [{ url, "token:hunter2": null }, "no such setting"],
  [{ url, headers: ["Authorization: hunter2"] }, "must be a map"],
  [{ url, headers: { "Authorization: hunter2": null } }, "One of the names"],
  [{ url, headers: { A: "hunter2\nB: c" } }, "one line of ASCII"],
  [{ url, token: ["hunter2"] }, "one piece of text"],
  [{ url, user: "me:hunter2" }, "has no colon"],
  [{ url, password: "hunter2" }, "has no user"],
  [{ url: "https://me:hunter2@host", token: "hunter2" }, "a login in the URL and token"],
  [{ url, user: "me", headers: { authorization: "hunter2" } }, "takes one login"],
  [{ url, status: 99 }, "out of range"],
  [{ url, timeout: 0 }, "out of range"],
  [{ url, env: { A: "hunter2" } }, "nothing to a url check"],
  [{ url, caCert: "/nowhere/hunter2" }, "cannot be read"],
  [{ url, caCert: ca.key }, "not a certificate"],
  [{ url: "http://host", caCert: ca.cert }, "without TLS"],
  [{ prometheus: "up" }, "has no server"],
  [{ prometheus: url, server }, "not a query"],
  [{ command: ["echo", "hunter2"] }, "one piece of text"],
  [{ command: "echo hunter2\0" }, "NUL"],
  [{ command: "x", env: { "A=hunter2": "" } }, "One of the names"],
  [{ command: "x", env: { A: ["hunter2"] } }, "the value of A"],
  [{ command: "x", token: "hunter2" }, "nothing to a command check"],
])("%j is refused, and not repeated", (check, reason) => {
  const refusal = checks([check]);
  expect(refusal).toContain("weft:rollout.checks[0]");
  expect(refusal).toContain(reason);
  expect(refusal).not.toContain("hunter2");
});

test("names are unique, the default ones included", () => {
  expect(checks([{ url }, { url, name: "checks[0]" }])).toContain("checks[1].name\n  An earlier check has this name.");
});

describe("a query", () => {
  test.each(["up == 1", "rate(a[1m])==0", "((up >= 1))", "sum(a) by (b) < 1", "a > bool 1 and b != 2", "(a) <= (b)"])(
    "is refused if it filters: %s",
    (prometheus) => expect(checks({ prometheus, server })).toContain("without bool"),
  );

  test.each([
    'up{a!="b", c=~">)"}',
    "up == bool 1",
    "(up >=bool 1)",
    "count(up == 1) >= bool 3",
    "a / (b > 0) < BOOL 0.1",
    "absent(up == 0) # none > 0",
  ])("is accepted: %s", (prometheus) => expect(checks({ prometheus, server })).toMatchObject([{ query: prometheus }]));
});

describe("in the library", () => {
  const given = (wrap: (value: string) => unknown) => [
    { url: wrap(url), token: wrap("a"), headers: { A: wrap("b") }, caCert: wrap(ca.cert) },
    { prometheus: "up", server: wrap(server), user: wrap("c"), password: wrap("d") },
    { command: wrap("e"), env: { F: wrap("f") } },
  ];

  test("credentials may be Outputs", async () => {
    const { plain, problems } = await awaitArguments({ rollout: { checks: given(pulumi.secret) } });
    expect([plain, problems]).toEqual([{ rollout: { checks: given(String) } }, []]);
  });

  test("a preview need not know them", () => {
    expect(checks(given(() => unknownCredential))).toMatchObject([{}, {}, {}]);
  });

  test("a name or a whole map may not be one", async () => {
    const { problems } = await awaitArguments({
      rollout: { checks: [{ name: pulumi.output("a"), env: pulumi.output({}) }] },
    });
    expect(problems.map(({ path }) => path)).toEqual(["weft:rollout.checks[0].name", "weft:rollout.checks[0].env"]);
  });
});

test.each([
  [{ etcd: { endpoints: ["https://root:hunter2@host"] } }, '["https://[secret]@host"]'],
  [{ etcd: { endpoints: "root:hunter2@host:2379" } }, '"[secret]@host:2379"'],
  [{ etcd: { endpoints: 'https://root:a/b@c "?hunter2@host' } }, '"https://[secret]@host"'],
  [{ etcd: { endpoints: "https://host/?token=hunter2" } }, '"https://host/?[secret]"'],
  [{ cluster: { podCidr: "https://root:hunter2@host" } }, "[secret]@host"],
  [{ hosts: { "ssh://root:hunter2@host": {} } }, "[secret]@host"],
  [{ cluster: { podCidr: "busybox:1@sha256:abc" } }, '"busybox:1@sha256:abc"'],
])("no setting's refusal shows a URL's login: %j", (sections, shown) => {
  expect(read(sections)).toContain(shown);
  expect(read(sections)).not.toContain("hunter2");
});

test("`weft images` needs neither a check's secrets nor its files", () => {
  const rollout = { checks: [{ url, caCert: "/nowhere" }] };
  const stack = {
    sections: { network: { plugin: "flannel" }, rollout },
    encrypted: [["rollout", "checks", "0", "token"]],
  };
  expect(readSettings(stack as any, {}).unread).toEqual([]);
});
