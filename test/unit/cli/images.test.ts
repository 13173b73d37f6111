import { writeFileSync } from "node:fs";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { stringify } from "yaml";
import { act, type ImagesOptions } from "../../../cli/images/action";
import { readSettings } from "../../../cli/images/settings";
import { readStackFile } from "../../../cli/stack-file";
import { adviceOnPull } from "../../../cluster/nodes/pull-secrets";
import { dependencies } from "../../../package.json";
import { serveApi } from "../support/api-server";
import { Sandbox, source } from "../support/files";
import { bareCluster } from "../support/program";

const secure = { secure: "v1:abc" };
const network = { plugin: "flannel" };

function stackFile(sections: object, more: object = {}) {
  const config = Object.fromEntries(Object.entries({ network, ...sections }).map(([key, it]) => [`weft:${key}`, it]));
  return new Sandbox().write("stack.yaml", stringify({ config, ...more }));
}

async function weftImages(options: ImagesOptions) {
  const streams = [process.stdout, process.stderr].map((stream) => vi.spyOn(stream, "write").mockReturnValue(true));
  onTestFinished(() => void (process.exitCode = 0));
  try {
    await act(options);
    const [stdout = "", stderr = ""] = streams.map(({ mock }) => mock.calls.map(([text]) => text).join(""));
    return { status: process.exitCode, stdout, stderr };
  } finally {
    for (const stream of streams) stream.mockRestore();
  }
}

describe("weft images", () => {
  it("prints three words a line, takes kube-proxy's image from the cluster, and only reads", async () => {
    const { requests } = await bareCluster();
    const configFile = stackFile({
      kubeProxy: {},
      hosts: { w1: {} },
      ssh: { password: secure },
      images: { registry: "m.example", pullSecrets: "login" },
    });
    const { status, stdout, stderr } = await weftImages({ configFile });
    const rows = stdout.split("\n").map((line) => line.split(/ +/));
    const plugins = Object.entries(dependencies).filter(([name]) => /^@pulumi\/(?!pulumi$)/.test(name));
    expect(status).toBe(0);
    expect(rows).toEqual([
      ["image", expect.stringMatching(/^ghcr.io\/flannel-io\/flannel-cni-plugin:/), expect.stringMatching(/^m.ex/)],
      ["image", "ghcr.io/flannel-io/flannel:v0.28.4", "m.example/flannel-io/flannel:v0.28.4"],
      ["image", "example.com/kube-proxy:v1.34.3", "m.example/kube-proxy:v1.34.3"],
      ["image", "docker.io/library/busybox:1.37.0", "m.example/library/busybox:1.37.0"],
      ...plugins.map(([name, version]) => ["plugin", name.replace("@pulumi/", ""), version]),
      [""],
    ]);
    expect(stderr).toMatch(/must exist: kube-flannel\/login, kube-system\/login.*pause image, CoreDNS/s);
    expect(requests.filter(({ method }) => method !== "GET")).toEqual([]);
  });

  it("asks no cluster with --kubernetes, and gives that version's kube-proxy", async () => {
    const { requests } = await bareCluster();
    const configFile = stackFile({ network: { plugin: "calico" }, kubeProxy: {}, cluster: { kubeconfig: secure } });
    const { status, stdout } = await weftImages({ configFile, kubernetes: "1.33.2" });
    expect([status, requests]).toEqual([0, []]);
    expect(stdout).toMatch(/calico\/node:v3[^]*registry.k8s.io\/kube-proxy:v1.33.2/);
    expect((await weftImages({ configFile, kubernetes: "1.33" })).stderr).toContain("a whole version");
  });

  it("needs no secret of etcd's", async () => {
    await bareCluster();
    const etcd = { endpoints: "192.0.2.1", caCert: "-----BEGIN CERTIFICATE-----", caKey: secure };
    const configFile = stackFile({ network: { ...network, datastore: "etcd" }, etcd });
    const answer = JSON.parse((await weftImages({ configFile, json: true })).stdout);
    expect(answer).toMatchObject({ verdict: "healthy", unread: [], pullSecrets: [] });
    expect(answer.images.map(({ usedBy }: any) => usedBy)).toEqual([["probe"], ["flannel"], ["flannel"]]);
  });

  it.each([
    [{ images: { registry: secure } }, {}, 3, "Not read: weft:images.registry, which is encrypted."],
    [{}, { environment: ["prod"] }, 3, "Not read: the stack's ESC environment."],
    [{ network: secure }, {}, 2, "Not read: weft:network, which is encrypted."],
    [{ cluster: { kubeconfig: secure } }, {}, 2, "Give --kubeconfig."],
    [{ image: {} }, {}, 2, "Did you mean images?"],
    [{ images: { overrides: { buzybox: "a" } } }, {}, 2, "Did you mean docker.io/library/busybox?"],
    [{ cluster: { context: "other" } }, {}, 4, 'no context "other"'],
  ])("with %j %j ends with %i", async (sections, more, status, words) => {
    await bareCluster();
    const result = await weftImages({ configFile: stackFile(sections, more) });
    expect(result).toMatchObject({ status, stderr: expect.stringContaining(words) });
  });

  it("prefers its flags to the stack's kubeconfig and context", async () => {
    await bareCluster();
    const configFile = stackFile({ cluster: { kubeconfig: secure, context: "other" } });
    expect((await weftImages({ configFile, kubeconfig: process.env.KUBECONFIG, context: "test" })).status).toBe(0);
  });

  it("runs as a program", () => {
    const { status, stderr } = new Sandbox().run([process.execPath, source("bin/weft.cjs"), "images", "--stack", "a"]);
    expect([status, stderr]).toEqual([2, expect.stringMatching(/^weft: There is no Pulumi\.a\.yaml\..*\n$/)]);
  }, 120_000);
});

describe("a stack file", () => {
  function project(files: Record<string, string>) {
    vi.stubEnv("PULUMI_STACK", "");
    const box = new Sandbox();
    for (const [name, text] of Object.entries({ "Pulumi.yaml": "name: weft", ...files })) box.write(name, text);
    return box;
  }

  it("is found from a folder below the project, by any of its names", () => {
    const box = project({
      "Pulumi.yaml": "name: weft\nstackConfigDir: stacks",
      "stacks/Pulumi.a.yaml": "config: {'weft:it': a}",
      "stacks/Pulumi.b.c.yml": "config: {'weft:it': b}",
    });
    const read = (stack?: string) => readStackFile({ stack }, box.path("stacks")).sections.it;
    expect([read("a"), read("acme/weft/b.c")]).toEqual(["a", "b"]);
    expect(() => read()).toThrow(/No stack is chosen.*are: a, b\.c\./);
    vi.stubEnv("PULUMI_STACK", "a");
    expect(read()).toBe("a");
  });

  it("has the project's values, bare keys and JSON text, and nothing of another namespace", () => {
    const box = project({
      "Pulumi.yaml": "name: weft\nconfig: {images: {value: {registry: a}}, 'weft:network': {value: {plugin: a}}}",
      "Pulumi.a.yaml":
        '\uFEFFconfig:\r\n  network: {plugin: b}\r\n  weft:ssh: \'{"user": "c"}\'\r\n  aws:region: d\r\n',
    });
    const sections = { images: { registry: "a" }, network: { plugin: "b" }, ssh: { user: "c" } };
    expect(readStackFile({}, box.root).sections).toEqual(sections);
  });

  it("may be UTF-16, and is refused only for invalid bytes in a setting that is used", () => {
    const box = project({});
    const read = (registry: string, user: string, encoding: "utf16le" | "latin1") => {
      const text = `config: {network: {plugin: flannel}, images: {registry: ${registry}}, ssh: {user: ${user}}}`;
      writeFileSync(box.path("Pulumi.a.yaml"), encoding === "utf16le" ? `\ufeff${text}` : text, encoding);
      return readSettings(readStackFile({}, box.root), {}).settings.images.registry;
    };
    expect([read("a.test", "zoé", "utf16le"), read("a.test", "zoé", "latin1")]).toEqual(["a.test", "a.test"]);
    expect(() => read("é.test", "ops", "latin1")).toThrow("weft:images.registry has bytes that are not UTF-8");
  });

  it("that is broken is named with the line, and not quoted", () => {
    const box = project({ "Pulumi.a.yaml": "config:\n  weft:ssh: {password: hunter2\n  a: b" });
    expect(() => readStackFile({}, box.root)).toThrow(/^(?!.*hunter2).*Pulumi\.a\.yaml cannot be read: .*line 3/s);
  });
});

it("a failed pull names the Secret that is missing, or else the login", async () => {
  const { api } = await serveApi(({ path }) => (path.includes("/a/") ? {} : path.includes("/c/") ? 403 : 404));
  const refused = "image x cannot be pulled: 401 Unauthorized";
  const login = { pullSecrets: ["login"] };
  expect(await adviceOnPull(api, refused, ["a", "b", "c"], login)).toMatch(/^There is no Secret b\/login to pull with/);
  expect(await adviceOnPull(api, refused, ["a"], login)).toContain("Check that the login in login");
  expect(await adviceOnPull(api, refused, ["a"], {})).toContain("name a Secret with one in weft:images.pullSecrets");
  expect(await adviceOnPull(api, "image x cannot be pulled: not found", ["a"], login)).toBeUndefined();
  expect(await adviceOnPull(api, "permission denied", ["b"], login)).toBeUndefined();
});
