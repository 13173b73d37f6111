import { execFile } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:net";
import { promisify } from "node:util";
import { describe, expect, onTestFinished, test } from "vitest";
import { serveApi } from "../../support/api-server";
import { Sandbox, source } from "../../support/files";

const script = (name: string) => source(`components/contiv/${name}`);

async function socketAt(path: string) {
  const server = createServer().listen(path);
  onTestFinished(() => void server.close());
  await once(server, "listening");
  return path;
}

describe("start.sh", () => {
  const absent = { errorCode: 100, message: "Key not found" };
  const stored = (mode: string) => ({ node: { value: JSON.stringify({ id: "global", "fwd-mode": mode }) } });

  /** etcd gives these replies in turn. Returns the lines printed, of which the program's is the last. */
  async function start(replies: unknown[], args: string[], box = new Sandbox(), onSleep = "", then = "") {
    const { api, requests } = await serveApi(() => replies.shift());
    const program = box.program(
      "program",
      `echo "runs $CONTIV_NETMASTER_FORWARD_MODE $CONTIV_NETMASTER_NET_MODE"\n${then}`,
    );
    box.program("sleep", onSleep);
    const options = { env: { PATH: `${box.path("bin")}:${process.env.PATH}` }, timeout: 30_000 };
    const words = [script("start.sh"), program, new URL(api.server).port, ...args];
    const { stdout, code = 0 } = await promisify(execFile)("bash", words, options).catch(
      (error: unknown): any => error,
    );
    return { lines: stdout.trim().split("\n"), code, requests };
  }

  test.each([
    ["an empty store", absent, "runs routing vxlan"],
    ["a store without a mode", stored(""), "runs routing vxlan"],
    ["routing", stored("routing"), "runs routing vxlan"],
    ["bridge", stored("bridge"), "runs bridge vlan"],
  ])("starts netmaster on %s in the mode that the nodes have", async (_, reply, line) => {
    const { lines, requests } = await start([reply], ["routing"]);
    expect(lines).toEqual([line]);
    expect(requests).toMatchObject([{ path: "/v2/keys/contiv.io/master/config/global", query: { quorum: "true" } }]);
  });

  test("takes no other error of etcd for an empty store", async () => {
    const { lines } = await start([503, 404, { errorCode: 300 }, { errorCode: 1000 }, stored("bridge")], ["routing"]);
    expect(lines).toEqual([...Array(4).fill(expect.stringContaining("waiting for etcd's v2 API")), "runs bridge vlan"]);
  });

  test.each(["Stopping watch on key /contiv.io/lock", "Error x during watch. Watch thread exiting"])(
    "ends a program that logs %j, and not as a crash",
    async (line) => {
      const { lines, code } = await start([absent], ["routing"], new Sandbox(), "", `echo '${line}' >&2; echo deaf`);
      expect([lines, code]).toEqual([["runs routing vxlan", line], 0]);
    },
  );

  test("fails when the program ends by itself", async () => {
    expect((await start([absent], ["routing"])).code).toBe(1);
  });

  test("starts netplugin once Open vSwitch has its socket", async () => {
    const box = new Sandbox();
    const [early, socket] = [await socketAt(box.path("early")), box.path("db.sock")];
    const { lines } = await start([stored("bridge")], ["", socket], box, `mv ${early} ${socket}`);
    expect(lines).toEqual([`waiting for contiv-ovs to open ${socket}`, "runs"]);
    expect(existsSync(`${socket}.seen`)).toBe(true);
  });
});

describe("check-node.sh", () => {
  /** The name of an endpoint is what curl makes of it. */
  function check(endpoints: string, files: string[] = [], box = new Sandbox()) {
    box.write("calls");
    box.program(
      "curl",
      `echo "$*" >>calls; for url; do :; done
      case $url in down/*) printf 'curl: (7) Failed to connect\\nstatus 000'; exit 7 ;; *) printf 'status %s' "\${url%%/*}" ;; esac`,
    );
    const words = ["env", "NODE_NAME=w1", "sh", script("check-node.sh"), box.path("db.sock"), endpoints, ...files];
    const { status, stdout } = box.run(words);
    return { status, stdout, calls: box.read("calls").split("\n").filter(Boolean) };
  }

  test("is content with one member that serves the v2 API", () => {
    const { status, stdout, calls } = check("down 404 200 200");
    expect([status, stdout, calls.length]).toEqual([0, "", 3]);
    expect(calls[2]).toMatch(/\} 200\/v2\/keys\/$/);
  });

  test("shows etcd this node's own certificate", () => {
    const [call] = check("200", ["/pki/ca", "/pki/{node}.crt", "/my pki/{node}.key"]).calls;
    expect(call).toContain("--cacert /pki/ca --cert /pki/w1.crt --key /my pki/w1.key");
  });

  test("names each member's error, and how to get the v2 API", () => {
    const { status, stdout } = check("down 404");
    expect(status).toBe(1);
    expect(stdout).toMatch(/\ndown: curl: \(7\) Failed to connect\n404: it does not serve the v2 API\n.*--enable-v2/);
  });

  test("does not blame the v2 API for other failures", () => {
    expect(check("down 401")).toMatchObject({ status: 1, stdout: expect.not.stringContaining("v2") });
  });

  test("refuses a node that runs another Open vSwitch", async () => {
    const box = new Sandbox();
    await socketAt(box.path("db.sock"));
    expect(check("200", [], box)).toMatchObject({ status: 1, stdout: expect.stringContaining("another Open vSwitch") });
  });
});

describe("start-ovs.sh", () => {
  function start(daemon: string, content?: string, hasModule = true) {
    const box = new Sandbox();
    if (content !== undefined) box.write("file", content);
    for (const name of ["ovsdb-server", "ovs-vsctl", "ovs-vswitchd"]) box.program(name, `echo "${name} $*"`);
    box.program("ovsdb-tool", '[ ! -e "$2" ] && echo new >"$2"');
    box.program("ovs-dpctl", String(hasModule));
    const { status, stdout } = box.run(["sh", script("start-ovs.sh"), daemon, "run", "file"]);
    const file = existsSync(box.path("file")) ? box.read("file").trim() : undefined;
    return { status, calls: stdout.split("\n").filter(Boolean), file };
  }

  test.each([
    [undefined, "new"],
    ["", "new"],
    ["bridges", "bridges"],
  ])("serves a database that held %j as %j, and only to its own node", (content, file) => {
    const calls = [
      "ovsdb-server --remote=punix:run/db.sock --remote=ptcp:6640:127.0.0.1 --unixctl=run/database.ctl file",
    ];
    expect(start("database", content)).toEqual({ status: 0, file, calls });
  });

  test("starts the switch once the database answers", () => {
    expect(start("switch").calls).toEqual([
      "ovs-vsctl --db=unix:run/db.sock --retry --no-wait init",
      "ovs-vswitchd --unixctl=run/switch.ctl unix:run/db.sock",
    ]);
  });

  test("reports a kernel without the module, and starts nothing", () => {
    const file = expect.stringContaining("no module openvswitch");
    expect(start("switch", "", false)).toEqual({ status: 1, calls: [], file });
  });
});
