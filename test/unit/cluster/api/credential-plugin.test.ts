import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Api } from "../../../../cluster/api/client";
import { caching, runPlugin } from "../../../../cluster/api/credential-plugin";
import { fromProgram, serveCredential } from "../../../../cluster/api/credential-socket";
import { pluginOf } from "../../../../cluster/api/credentials";
import { loadKubeconfig } from "../../../../cluster/api/kubeconfig";
import { messageOf } from "../../../../cluster/failure";
import { source } from "../../support/files";
import {
  admin,
  countingPlugin,
  execVersion,
  secureApi,
  serving,
  whoEverywhere,
  whoExecs,
  whoWatches,
} from "../../support/secure-api";

const patient = { timeout: 30_000 };
const untilDone = "while [ ! -e done ] && [ -e runs ]; do sleep 0.05; done";

/** A client as Pulumi's program has it. */
async function withPlugin(before = "", exec: object = {}, cluster: object = {}) {
  const server = await secureApi();
  const { user, runs } = countingPlugin(server.box, before, exec);
  const access = { kubeconfig: server.write(user, cluster) };
  const shown: string[] = [];
  const issuer = caching((plugin) => runPlugin(plugin, { isUnderPulumi: true, show: (text) => shown.push(text) }));
  return { ...server, user, runs, access, shown, issuer, api: await Api.connect(access, 0, issuer) };
}

describe("a credential plugin", () => {
  test("runs once for all requests, also those that come together", async () => {
    const { api, runs } = await withPlugin();
    const senders = await Promise.all([whoEverywhere(api), whoEverywhere(api), whoExecs(api)]);
    expect([new Set(senders.flat()), runs()]).toEqual([new Set(["Bearer issued-1"]), 1]);
  });

  test("runs again when its credential has expired", async () => {
    const { api } = await withPlugin(`more=', "expirationTimestamp": "2'$((run - 1))'01-01-01T00:00:00Z"'`);
    const senders = [await api.get("/"), await api.get("/"), await api.get("/")];
    expect(senders).toEqual(["Bearer issued-1", "Bearer issued-2", "Bearer issued-2"]);
  });

  test("runs once more for the requests that get a 401, which are then repeated", async () => {
    const { api, rejected, runs } = await withPlugin();
    rejected.add("Bearer issued-1");
    const senders = await Promise.all([api.get("/"), api.create("/", {}), whoWatches(api), whoExecs(api)]);
    expect([new Set(senders), runs()]).toEqual([new Set(["Bearer issued-2"]), 2]);
  });

  test("is not run for ever if the server rejects all that it gives", async () => {
    const { api, rejected, runs } = await withPlugin();
    rejected.add("Bearer issued-1").add("Bearer issued-2");
    await expect(api.get("/")).rejects.toMatchObject({ status: 401 });
    expect(runs()).toBe(2);
  });

  test("may give a client certificate, and a later one takes its place", async () => {
    const { api, box, rejected } = await withPlugin("cat status-$run; exit");
    [admin, serving].forEach(({ cert, key }, at) =>
      box.write(`status-${at + 1}`, JSON.stringify({ status: { clientCertificateData: cert, clientKeyData: key } })),
    );
    expect(await whoEverywhere(api)).toEqual(["CN=admin", "CN=admin", "CN=admin"]);
    rejected.add("CN=admin");
    expect(await whoEverywhere(api)).toEqual(["CN=api", "CN=api", "CN=api"]);
  });

  test.each([false, true])("gets its arguments, its variables and, if it asks (%s), the cluster", async (asks) => {
    const extensions = [{ name: "client.authentication.k8s.io/exec", extension: { audience: "prod" } }];
    const { api, box, cluster } = await withPlugin(
      'printf %s "$KUBERNETES_EXEC_INFO" >info; printf "%s|" "$@" "$REALM" >given',
      { args: ["a b", "$c"], env: [{ name: "REALM", value: "corp" }], provideClusterInfo: asks },
      { extensions },
    );
    await api.get("/");
    const told = {
      server: cluster.server,
      "certificate-authority-data": btoa(serving.cert),
      config: { audience: "prod" },
    };
    expect([box.read("given"), JSON.parse(box.read("info"))]).toEqual([
      "a b|$c|corp|",
      { kind: "ExecCredential", apiVersion: execVersion, spec: { interactive: false, ...(asks && { cluster: told }) } },
    ]);
  });

  test("has its prompt shown while it waits, with no newline too", async () => {
    const { api, box, shown } = await withPlugin(`printf 'Enter code WXYZ' >&2; ${untilDone}`);
    const asking = api.get("/");
    await vi.waitFor(() => expect(shown).toEqual(["Enter code WXYZ"]), patient);
    box.write("done");
    expect(await asking).toBe("Bearer issued-1");
  });

  test("is not waited for once it has ended, though its browser holds its standard error", async () => {
    const { api, box } = await withPlugin(`(${untilDone}) >&2 &`);
    expect(await api.get("/")).toBe("Bearer issued-1");
    box.write("done");
  });

  test("that traces itself has its credential and its secrets masked", async () => {
    const exec = {
      args: ["--client-secret", "hunter2", "--password=hunter3"],
      env: [{ name: "API_KEY", value: "hunter4" }],
    };
    const { api, shown } = await withPlugin('set -x; : "$@" "$API_KEY"', exec);
    await api.get("/");
    expect(shown.join("")).toMatch(/^(?!.*(hunter|issued-1)).*--client-secret \[secret\]/s);
  });

  test.each([
    ["echo no session >&2; exit 3", {}, /login exited with 3:\n {2}\| no session\n.*Log in first/],
    ["echo hunter2; exit", {}, /printed no ExecCredential/],
    [`set -x; echo '{"status": {"token": "hunter2"'; exit`, {}, /printed no ExecCredential/],
    [`echo '{"status": {}}'; exit`, {}, /neither a token nor a certificate/],
    [`echo '{"status": {"clientKeyData": "hunter2"}}'; exit`, {}, /only one of a certificate and its key/],
    [`more=', "expirationTimestamp": "soon"'`, {}, /expirationTimestamp that is no time/],
    ["", { apiVersion: "client.authentication.k8s.io/v1beta1" }, /another apiVersion/],
    ["", { command: "./absent", installHint: "Ask the platform team." }, /not installed. Ask the platform team.$/],
    ["", { command: "./ca.crt" }, /cannot be started/],
    ["", { interactiveMode: "Always" }, /Pulumi keeps the keyboard to itself. Set IfAvailable/],
  ])("fails without its output for `%s` %j", async (before, exec, message) => {
    const { api, requests } = await withPlugin(before, exec);
    const said = await api.get<string>("/").catch(messageOf);
    expect(said).toMatch(message);
    expect([said.includes("hunter2"), requests]).toEqual([false, []]);
  });
});

test("the weft command runs the plugin too, and quotes it if it fails", async () => {
  const { access, runs } = await withPlugin("echo Enter code WXYZ >&2; exit 3");
  const weft = spawn(process.execPath, [source("bin/weft.cjs"), "status", "--json", "--kubeconfig", access.kubeconfig]);
  const { verdict, error } = JSON.parse(await text(weft.stdout));
  expect([verdict, error, runs()]).toEqual(["unreachable", expect.stringMatching(/3:\n {2}\| Enter code WXYZ$/), 1]);
});

describe("a step", () => {
  async function served(before = "") {
    const program = await withPlugin(before);
    const { cluster, user } = loadKubeconfig(program.access);
    vi.stubEnv("TMPDIR", program.box.root);
    const socket = serveCredential(pluginOf(cluster, user)!, program.issuer)!;
    return { ...program, socket, step: () => Api.connect(program.access, 0, fromProgram(socket)) };
  }

  /** The server gives the sender as the cluster's UID, so a step gets past its first request only as `issued-1`. */
  function startStep(name: string, request: object) {
    const step = spawn(process.execPath, [source("bin/step.cjs"), name], { detached: true });
    onTestFinished(() => void step.kill("SIGKILL"));
    step.stdin.end(JSON.stringify({ clusterUid: "Bearer issued-1", ...request }));
    return { step, ended: Promise.all([text(step.stdout), text(step.stderr), once(step, "close")]) };
  }

  test("gets the program's credential from a socket that only its user can reach, and has it renewed", async () => {
    const { api, step, socket, rejected, runs } = await served();
    expect(statSync(dirname(socket)).mode & 0o777).toBe(0o700);
    const clients = [api, await step(), await step()];
    const senders = async () => new Set(await Promise.all(clients.map((client) => client.get("/"))));
    expect(await senders()).toEqual(new Set(["Bearer issued-1"]));
    rejected.add("Bearer issued-1");
    expect([await senders(), runs()]).toEqual([new Set(["Bearer issued-2"]), 2]);
  });

  test("does not get it for another server", async () => {
    const { api, step, write, user } = await served();
    await api.get("/");
    write(user, { server: (await secureApi()).cluster.server });
    expect(await (await step()).get("/")).toBe("Bearer issued-2");
  });

  test("fails as the program's run of the plugin does", async () => {
    const { step, runs } = await served("exit 3");
    await expect((await step()).get("/")).rejects.toThrow("exited with 3");
    expect(runs()).toBe(1);
  });

  test("runs the plugin itself if the program is gone", async () => {
    const { access, box } = await withPlugin();
    expect(await (await Api.connect(access, 0, fromProgram(box.path("gone")))).get("/")).toBe("Bearer issued-1");
  });

  test.each([true, false])("prints nothing of the plugin's, whether the program serves (%s) or not", async (serves) => {
    const { api, access, socket, runs } = await served("echo chatter >&2");
    if (serves) await api.get("/");
    const inputs = { claim: { owner: { id: "id", stack: "weft/prod" }, parts: [] } };
    const { ended } = startStep("claim", { access, inputs, credentialSocket: serves ? socket : undefined });
    expect(await ended).toEqual(["", "", [0, null]]);
    expect(runs()).toBe(1);
  });

  test("that is interrupted during a login ends, and so does the plugin", async () => {
    const { access, box } = await withPlugin(`trap 'touch ended; exit' TERM; touch waiting; ${untilDone}`);
    const { step, ended } = startStep("release", { access, inputs: {} });
    await vi.waitFor(() => box.read("waiting"), patient);
    step.kill("SIGTERM");
    expect(await ended).toEqual(["", "\nThe step was interrupted.\n", [1, null]]);
    await vi.waitFor(() => expect(existsSync(box.path("ended"))).toBe(true), patient);
  });
});
