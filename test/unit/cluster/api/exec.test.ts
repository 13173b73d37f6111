// Commands in a container, and a job's script in a node's worker.
import { spawnSync } from "node:child_process";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import type { WebSocket } from "ws";
import { messageOf } from "../../../../cluster/failure";
import { type Job, scriptContainer } from "../../../../cluster/state/job";
import { runInWorker } from "../../../../cluster/nodes/worker";
import { literal } from "../../../../cluster/scripts";
import { onStream, serveApi } from "../../support/api-server";
import { Sandbox } from "../../support/files";

const success = { status: "Success" };
const exited = { status: "Failure", reason: "NonZeroExitCode" };
const path = "/api/v1/namespaces/agents/pods/host";

const ending = (said: string, status?: object) => (socket: WebSocket) => {
  socket.send(onStream(1, said));
  if (status) socket.send(onStream(3, JSON.stringify(status)));
  socket.close();
};
const serving = (reply: number | ((socket: WebSocket) => void)) =>
  serveApi(
    () => 404,
    () => reply,
  );

describe("exec", () => {
  test("carries the command and the input, and returns both outputs and the status", async () => {
    const { api, execs } = await serving((socket) => {
      socket.send(onStream(2, "early, "));
      socket.on("message", (input: Buffer) => ending(`${input[0]} ${input.subarray(1).toString()}`, exited)(socket));
    });
    const command = ["sh", "-c", "a & b\n+ %20", ""];
    const running = await api.exec(path, "probe", command);
    running.write("input");
    expect([await text(running.output), await running.status]).toEqual(["early, 0 input", exited]);
    expect(execs).toEqual([{ pod: path, container: "probe", command }]);
  });

  test("has no status if the connection is lost", async () => {
    const running = await (await serving((socket) => socket.terminate())).api.exec(path, "probe", ["true"]);
    expect([await text(running.output), await running.status]).toEqual(["", undefined]);
  });

  test("fails with the API's own refusal", async () => {
    const { api } = await serving(403);
    await expect(api.exec(path, "probe", ["true"])).rejects.toMatchObject({ status: 403, message: "status 403" });
  });
});

describe("a job in a worker", () => {
  const pod = { metadata: { namespace: "agents", name: "host" } };
  const script = { name: scriptContainer, command: ["true"] };
  const job: Job = { purpose: "save the files", containers: [script] };
  const patience = { timeoutMs: 30_000, signal: new AbortController().signal };

  test.each([
    [0, "said $$ $1"],
    [3, "could not save the files: said $$ $1"],
  ])("tells its termination log if it exits with %i", async (code, words) => {
    const log = new Sandbox().write("log");
    const { api, execs } = await serveApi(
      () => 404,
      ({ command }) => {
        const [shell, ...args] = command.map((word) => word.replace("/dev/termination-log", log));
        const { status, stdout } = spawnSync(shell!, args, { encoding: "utf8" });
        return ending(stdout, status === 0 ? success : exited);
      },
    );
    const command = ["sh", "-c", `echo 'said $$ $1' >"$0"; exit ${code}`, log].map(literal);
    const running = runInWorker(api, pod, { ...job, containers: [{ ...script, command }] }, patience);
    expect(await running.catch(messageOf)).toBe(words);
    expect(execs).toMatchObject([{ pod: path, container: "worker" }]);
  });

  test.each<[string, Parameters<typeof serving>[0], Partial<Job>]>([
    ["exec is forbidden", 403, {}],
    ["the connection is lost", ending("half"), {}],
    ["the runtime fails", ending("", { status: "Failure", reason: "InternalError" }), {}],
    ["it has variables", ending("", success), { containers: [{ ...script, env: [] }] }],
    ["it has two containers", ending("", success), { containers: [script, script] }],
    ["it answers in its log", ending("", success), { answersInLog: true }],
  ])("is left to a pod of its own if %s", async (_, reply, more) => {
    expect(await runInWorker((await serving(reply)).api, pod, { ...job, ...more }, patience)).toBeUndefined();
  });

  test("is given up when its time is over", async () => {
    const { api } = await serving(() => undefined);
    await expect(runInWorker(api, pod, job, { ...patience, timeoutMs: 20 })).rejects.toThrow("timed out after");
  });

  test("ends when the run is interrupted while it connects", async () => {
    const stop = new AbortController();
    const { api } = await serving(() => stop.abort(new Error("interrupted")));
    await expect(runInWorker(api, pod, job, { ...patience, signal: stop.signal })).rejects.toThrow("interrupted");
  }, 5000);
});
