import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo } from "node:net";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { runUserChecks } from "../../../../cluster/user-checks/run";
import { checksSchema } from "../../../../components/core/config/user-checks";
import { selfSigned } from "../../support/certificates";
import { Sandbox, source } from "../../support/files";

async function serve(listener: RequestListener, tls?: object): Promise<string> {
  const server = tls ? createTlsServer(tls, listener) : createServer(listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `${tls ? "https" : "http"}://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** As a step gets them: parsed, and through JSON. */
const asInput = (checks: object[]) =>
  JSON.parse(JSON.stringify(checksSchema.parse(checks.map((check) => ({ timeout: 1, ...check })))));
const run = (checks: object[], signal = new AbortController().signal) => runUserChecks(asInput(checks), signal);
const reasonOf = async (check: object) => (await run([check])).get("checks[0]");
const reasonsOf = async (checks: object[]) => {
  const reasons = await run(checks);
  return checks.map((_, index) => reasons.get(`checks[${index}]`));
};

describe("a URL", () => {
  test("passes by its status", async () => {
    const url = await serve((request, response) => response.writeHead(Number(request.url!.slice(1))).end());
    expect(
      await reasonsOf([
        { url: `${url}/204` },
        { url: `${url}/503` },
        { url: `${url}/401`, status: 401 },
        { url: `${url}/200`, status: [401, 403] },
      ]),
    ).toEqual([undefined, "answered 503, not 2xx", undefined, "answered 200, not 401 or 403"]);
  });

  test("is retried until it passes", async () => {
    let requests = 0;
    const url = await serve((_, response) => response.writeHead(++requests > 1 ? 200 : 503).end());
    expect([await reasonOf({ url, timeout: 10 }), requests]).toEqual([undefined, 2]);
  });

  test("keeps the reason from before an attempt that was cut short", async () => {
    let requests = 0;
    const url = await serve((_, response) => {
      if (++requests === 1) response.writeHead(503).end();
    });
    expect(await reasonOf({ url, timeout: 2 })).toBe("answered 503, not 2xx");
  });

  test("fails without a whole answer", async () => {
    const url = await serve((request, response) => {
      if (request.url === "/half") response.write("a");
      if (request.url === "/reset") request.socket.destroy();
    });
    expect(await reasonsOf([{ url }, { url: `${url}/half` }, { url: `${url}/reset` }])).toEqual([
      "gave no whole answer within 1 s",
      "gave no whole answer within 1 s",
      "the request failed: socket hang up",
    ]);
  });

  test("sends its login and headers, also after a redirect within its origin", async () => {
    const seen: unknown[] = [];
    const url = await serve(({ url, headers }, response) => {
      if (url === "/end") seen.push(headers.authorization ?? headers["x-key"]);
      response.writeHead(url === "/end" ? 200 : 302, { location: "/end" }).end();
    });
    const logins = [{ token: "t" }, { user: "a", password: "b" }, { headers: { "X-Key": "k" } }];
    const checks = [...logins.map((login) => ({ url, ...login })), { url: url.replace("//", "//c:d%40@") }];
    expect(await run(checks)).toEqual(new Map());
    expect(seen.sort()).toEqual([`Basic ${btoa("a:b")}`, `Basic ${btoa("c:d@")}`, "Bearer t", "k"]);
  });

  test("follows no redirect to another origin, in a circle, or that is expected", async () => {
    const elsewhere = vi.fn<RequestListener>((_, response) => response.end());
    const other = await serve(elsewhere);
    const url = await serve(({ url }, response) =>
      response.writeHead(302, { location: url === "/loop" ? url : other + url! }).end(),
    );
    expect(await reasonsOf([{ url: `${url}/?key=hunter2` }, { url: `${url}/loop` }, { url, status: 302 }])).toEqual([
      `answered 302, a redirect to another origin (${other}), which is not followed`,
      "redirected more than 5 times",
      undefined,
    ]);
    expect(elsewhere).not.toHaveBeenCalled();
  });

  test("trusts a private CA only if it is given, and for the right name", async () => {
    const own = selfSigned("/CN=shop", "subjectAltName=DNS:shop.invalid");
    const url = await serve((_, response) => response.end(), own);
    const headers = { Host: "shop.invalid" };
    expect(
      await reasonsOf([
        { url, headers, caCert: own.cert },
        { url, headers },
        { url, caCert: own.cert },
      ]),
    ).toEqual([undefined, expect.stringContaining("self-signed"), expect.stringContaining("does not match")]);
  });
});

describe("a Prometheus query", () => {
  const success = (resultType: string, result: unknown) => ({ status: "success", data: { resultType, result } });
  const vector = (...values: string[]) =>
    success(
      "vector",
      values.map((value, at) => ({ metric: { __name__: "up", node: `w${at}` }, value: [1, value] })),
    );

  test("passes only if every value is 1", async () => {
    const cases: [unknown, string | undefined, number?][] = [
      [vector("1", "1"), undefined],
      [success("scalar", [1, "1"]), undefined],
      [{ ...vector("1"), infos: ["a"], warnings: ["PromQL info: b"] }, undefined],
      [vector("1", "0"), 'not 1 in 1 of 2 series: up{node="w1"} is 0'],
      [vector("NaN"), 'up{node="w0"} is NaN, not 1'],
      [success("scalar", [1, "+Inf"]), "the result is Infinity, not 1"],
      [success("vector", [{ metric: {}, histogram: [1, {}] }]), "the result is no number, not 1"],
      [vector(), "the query's result is empty"],
      [success("string", [1, "1"]), "the query's result is neither an instant vector nor a scalar"],
      [{ ...vector("1"), warnings: ["a store is down"] }, "the result may be incomplete: a store is down"],
      [{ status: "error", error: "parse error" }, "the server answered 400: parse error", 400],
      [vector("1"), "the server answered 503", 503],
      ["<html>", "the answer is not that of Prometheus's API"],
    ];
    const server = await serve(({ url }, response) => {
      const [body, , status = 200] = cases[Number(url!.split("/")[1])]!;
      response.writeHead(status).end(typeof body === "string" ? body : JSON.stringify(body));
    });
    const reasons = await reasonsOf(cases.map((_, at) => ({ prometheus: "up", server: `${server}/${at}` })));
    expect(reasons).toEqual(cases.map(([, reason]) => reason));
  });

  test.each(["/prom", "/prom/", "/prom/api/v1/query"])("goes to the API under %s", async (path) => {
    let asked = "";
    const server = await serve(({ url }, response) => {
      asked = url!;
      response.end(JSON.stringify(vector("1")));
    });
    expect(await reasonOf({ prometheus: "a + b", server: `${server}${path}?org=x` })).toBeUndefined();
    expect(asked).toBe("/prom/api/v1/query?org=x&query=a+%2B+b");
  });

  test("hides the credentials that a server repeats", async () => {
    const server = await serve(({ url, headers }, response) => {
      const error = [url, headers.authorization!.slice(6), atob(headers.authorization!.slice(6)), headers.key].join(
        " ",
      );
      response.writeHead(401).end(JSON.stringify({ error }));
    });
    const access = { user: "me", password: "hunter2", headers: { Key: "hunter3" } };
    expect(await reasonOf({ prometheus: "up", server: `${server}?k=hunter%2F4`, ...access })).toBe(
      "the server answered 401: /api/v1/query?[secret]&query=up [secret] me:[secret] [secret]",
    );
  });
});

describe("a command", () => {
  function isRunning(pid: string): boolean {
    try {
      return !readFileSync(`/proc/${pid}/stat`, "utf8").includes(") Z ");
    } catch {
      return false;
    }
  }

  /** A command that starts a child, and then does `rest`. */
  function withChild(rest: string) {
    const file = new Sandbox().write("pid", "");
    const pid = () => readFileSync(file, "utf8").trim();
    return {
      check: { command: `sleep 30 & echo $! >"$FILE"; ${rest}`, env: { FILE: file } },
      started: () => expect.poll(pid, { timeout: 15_000 }).not.toBe(""),
      ended: () => expect.poll(() => pid() === "" || isRunning(pid()), { timeout: 5000 }).toBe(false),
    };
  }

  test("passes by its exit status, and has its env and no input", async () => {
    expect(
      await reasonsOf([
        { command: 'cat\ntrue & wait\n[ "$A" = "b c" ] && [ -z "$WEFT_CHECK_COMMAND" ]', env: { A: "b c" } },
        { command: "echo out; echo err >&2; exit 3" },
        { command: "kill $$" },
        { command: "nonesuch" },
      ]),
    ).toEqual([
      undefined,
      "exited with 3:\n  | out\n  | err",
      "was ended by SIGTERM",
      expect.stringContaining("nonesuch"),
    ]);
  });

  test("is on no command line", async () => {
    const file = new Sandbox().write("line", "");
    expect(await reasonOf({ command: `cat /proc/$$/cmdline >${file} # hunter2` })).toBeUndefined();
    expect(readFileSync(file, "utf8")).toMatch(/^\/bin\/sh/);
    expect(readFileSync(file, "utf8")).not.toContain("hunter2");
  });

  test.each([
    ["wait", "did not end within 1 s"],
    ["exit", undefined],
  ])("leaves no child behind after `%s`", async (rest, reason) => {
    const { check, ended } = withChild(rest);
    expect(await reasonOf(check)).toBe(reason);
    await ended();
  });

  test("is killed on an abort, which throws the signal's reason", async () => {
    const { check, started, ended } = withChild("wait");
    const [stop, reason] = [new AbortController(), new Error("stopped")];
    const url = await serve(() => undefined);
    const running = run(
      [
        { ...check, timeout: 60 },
        { url, timeout: 60 },
      ],
      stop.signal,
    );
    await started();
    stop.abort(reason);
    await expect(running).rejects.toBe(reason);
    await expect(run([], stop.signal)).rejects.toBe(reason);
    await ended();
  });

  test("ends when its step is killed outright", async () => {
    const { check, started, ended } = withChild("wait");
    const script = `require("./bin/strip-types.cjs");
      require("./cluster/user-checks/run.ts").runUserChecks(JSON.parse(process.argv[1]), new AbortController().signal)`;
    const input = JSON.stringify(asInput([{ ...check, timeout: 30 }]));
    const step = spawn(process.execPath, ["--eval", script, input], { cwd: source("."), stdio: "ignore" });
    onTestFinished(() => void step.kill("SIGKILL"));
    await started();
    step.kill("SIGKILL");
    await ended();
  }, 30_000);

  test("shows only the end of much output, and no part of a line that was cut", async () => {
    expect(await reasonsOf([{ command: "seq 99999; exit 1" }, { command: "printf %99999s a; exit 1" }])).toEqual([
      "exited with 1:\n  | 99995\n  | 99996\n  | 99997\n  | 99998\n  | 99999",
      "exited with 1",
    ]);
  });

  test("shows no secret in its output", async () => {
    vi.stubEnv("PULUMI_CONFIG_PASSPHRASE", "inherited words");
    onTestFinished(() => void vi.unstubAllEnvs());
    const reasons = await reasonsOf([
      { command: 'echo "$A"; printf %s "$A" | base64; false', env: { A: "first line\nsecond line" } },
      { command: 'printf "%295s%s" "" "$B"; false', env: { B: "straddling" } },
      { command: "echo $PULUMI_CONFIG_PASSPHRASE; false" },
      { command: "set -x; false hunter2 --password plainword https://me:pw@host" },
      { command: "echo $C$D; false", env: { C: "abcdef", D: "gh", E: "defgh" } },
    ]);
    expect(reasons.join()).not.toMatch(/line|Zmly|stra|inherited|hunter2|plainword|pw|abc|gh/);
    expect(reasons[0]).toBe("exited with 1:\n  | [secret]\n  | [secret]\n  | [secret]");
  });
});
