import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import * as pulumi from "@pulumi/pulumi";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Api } from "../../../../../cluster/api/client";
import { inForeground } from "../../../../../cluster/api/credential-plugin";
import { fromProgram } from "../../../../../cluster/api/credential-socket";
import { loadKubeconfig } from "../../../../../cluster/api/kubeconfig";
import { messageOf } from "../../../../../cluster/failure";
import { Flannel } from "../../../../../components";
import { planNetwork } from "../../../../../components/cluster-network/plan";
import { stackSchema } from "../../../../../components/cluster-network/settings";
import { kubeconfigInput } from "../../../../../components/core/resources/cluster-access";
import { openCluster } from "../../../../../components/core/resources/open-cluster";
import { bareCluster, declared } from "../../../support/program";
import { admin, countingPlugin, secureApi, withTls } from "../../../support/secure-api";

const forProvider = (kubeconfig: string) => kubeconfigInput(kubeconfig, loadKubeconfig({ kubeconfig })) as string;

describe("the provider's kubeconfig", () => {
  test("is the stack's path if the file's own paths are absolute", async () => {
    const { write, box } = await secureApi();
    const path = write({ exec: { command: "on-the-path" } }, { "certificate-authority": box.path("ca.crt") });
    expect(forProvider(path)).toBe(path);
  });

  test.each([
    [{ token: "hunter2" }, "Bearer hunter2"],
    [{ tokenFile: "token" }, "Bearer hunter2"],
    [{ "client-certificate": "me.crt", "client-key-data": btoa(admin.key) }, "CN=admin"],
    [{ exec: { command: "./bin/login", args: ["hunter2"] } }, "Bearer issued-1"],
  ])("has no relative path and no credential, and logs in alike, for %#", async (user, who) => {
    const { write, box, requests } = await secureApi();
    box.write("token", "hunter2");
    box.write("me.crt", admin.cert);
    countingPlugin(box);
    const kubeconfig = forProvider(write({ ...user, as: "me", "as-groups": ["ops"] }));
    for (const secret of ["hunter2", btoa(admin.key)]) expect(kubeconfig).not.toContain(secret);
    expect(await (await Api.connect({ kubeconfig, context: "it" }, 0, inForeground)).get("/")).toBe(who);
    expect(requests[0]!.headers).toMatchObject({ "impersonate-user": "me", "impersonate-group": "ops" });
  });

  test("holds no refresh token, and asks for an id-token again shortly before it expires", async () => {
    const token = `e30.${Buffer.from(JSON.stringify({ exp: 2 ** 33 })).toString("base64url")}.signed`;
    const config = { "id-token": token, "refresh-token": "hunter2" };
    const kubeconfig = forProvider((await secureApi()).write({ "auth-provider": { name: "oidc", config } }));
    expect(kubeconfig).not.toContain("hunter2");
    const { args, env } = JSON.parse(kubeconfig).users[0].user.exec;
    const { stdout } = await promisify(execFile)("sh", args, { env: { ...process.env, [env[0].name]: env[0].value } });
    expect(JSON.parse(stdout).status).toEqual({
      token,
      expirationTimestamp: new Date((2 ** 33 - 10) * 1000).toISOString(),
    });
  });

  test("gives an earlier run's server no credential of another", async () => {
    const { write } = await secureApi();
    const { args, env } = JSON.parse(forProvider(write({ token: "old" }))).users[0].user.exec;
    write({ token: "new" }, { server: "https://127.0.0.1:1" });
    const asking = promisify(execFile)("sh", args, { env: { ...process.env, [env[0].name]: env[0].value } });
    await expect(asking).rejects.toMatchObject({ stdout: "", stderr: expect.stringContaining("no longer leads to") });
  });

  test("is refused if it would have to hold a password", async () => {
    const path = (await secureApi()).write({}, { "proxy-url": "http://me:hunter2@127.0.0.1:1" });
    expect(() => forProvider(path)).toThrow(/^(?!.*hunter2).*weft:cluster.kubeconfig.*Make its paths absolute/s);
  });
});

test("a program runs the credential plugin once, for its steps too, and declares no credential", async () => {
  await bareCluster();
  const { box, write } = await secureApi();
  const { user, runs } = countingPlugin(box);
  const plain = loadKubeconfig({ kubeconfig: readFileSync(process.env.KUBECONFIG!, "utf8") }).cluster.server;
  const kubeconfig = write(user, { server: await withTls(plain) });
  vi.stubEnv("TMPDIR", box.root);
  const { get, inputs } = await declared((opts) => new Flannel("x", { cluster: { kubeconfig } }, opts));
  const { access, credentialSocket } = JSON.parse(get("x-claim").inputs.stdin.value);
  await (await Api.connect(access, 0, fromProgram(credentialSocket))).get("/version");
  expect(runs()).toBe(1);
  expect(JSON.stringify(inputs)).not.toContain("issued-");
});

const workstations = [
  { what: "Windows", key: "platform", value: "win32", message: /changed nothing.*Windows.*Run it in WSL/s },
  {
    what: "an old Node",
    key: "versions",
    value: { ...process.versions, node: "22.9.0" },
    message: /changed nothing.*needs Node 22\.13 or later, and Pulumi runs 22\.9\.0/s,
  },
].flatMap((each) => [true, false].map((preview) => ({ ...each, preview })));

test.each(workstations)("$what is refused before the cluster is read (preview: $preview)", async (workstation) => {
  const { key, value, message, preview } = workstation;
  const { requests } = await bareCluster();
  const real = Object.getOwnPropertyDescriptor(process, key)!;
  Object.defineProperty(process, key, { value });
  onTestFinished(() => void Object.defineProperty(process, key, real));
  let refusal: Promise<unknown> | undefined;
  const program = () => {
    const parent = new pulumi.ComponentResource("weft:test:Parent", "parent");
    const opening = { schema: stackSchema, args: { network: { plugin: "flannel" } }, parts: [], plan: planNetwork };
    refusal = openCluster("x", parent, opening).catch(messageOf);
    return parent;
  };
  await declared(program, { preview });
  expect(await refusal).toMatch(message);
  expect(requests).toEqual([]);
});
