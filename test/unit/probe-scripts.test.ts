import { describe, expect, test } from "vitest";
import { type Check, readResults } from "../../cluster/probe/checks";
import { clientPod, service, witnessPod } from "../../cluster/probe/objects";
import { asKubeletRunsIt, Sandbox } from "./support/files";

const run = {
  id: "test",
  namespace: "kube-system",
  image: "busybox",
  tolerations: [],
  timeoutSeconds: 30,
  dnsSeconds: 120,
  startSeconds: 1,
};

test("witness.sh serves its name, and echoes exactly what it is sent", () => {
  const box = new Sandbox();
  box.program("httpd", 'echo "$*"');
  box.program("hostname", "echo witness-1");
  const command = asKubeletRunsIt(witnessPod(run, 1, "w1", "witness").spec!.containers[0]!.command);
  const folder = box.path("www");
  expect(box.run(command.with(4, folder)).stdout).toBe(`-f -p 8080 -h ${folder}\n`);
  expect(box.read("www/name")).toBe("witness-1\n");
  expect(box.run(["env", "CONTENT_LENGTH=5", `${folder}/cgi-bin/echo`], "hello, and more").stdout).toBe(
    "Content-Type: text/plain\r\n\r\nhello",
  );
});

test("an endpoint answers each Service on a port of its own, and direct checks on a third", () => {
  const box = new Sandbox();
  box.program("httpd", 'echo "$*"');
  const command = asKubeletRunsIt(witnessPod(run, 1, "w1", "endpoint").spec!.containers[0]!.command);
  const opened = box
    .run(command.with(4, box.path("www")))
    .stdout.match(/(?<=-p )\d+/g)!
    .map(Number);
  const targets = (["older", "new"] as const).map((age) => service(run, 1, age).spec!.ports![0]!.targetPort);
  expect([opened, new Set(opened).size]).toEqual([[...targets, 8080], 3]);
});

test("a pod outlasts its network's clean-up where that needs it", () => {
  const grace = (needsGrace: boolean) =>
    clientPod({ ...run, needsGrace }, 1, "w1", []).spec!.terminationGracePeriodSeconds;
  expect([grace(false), grace(true)]).toEqual([0, 1]);
});

describe("probe.sh", () => {
  /** Each target behaves as its name says. */
  const wget = `
    for url; do :; done
    case $url in
      *dead*) exit 1 ;;
      *late*) [ -e tried ] || { touch tried; exit 1; }; touch synced ;;
      *hung*) [ -e tried ] || { touch tried; exec sleep 600; } ;;
      *dropped*) [ ! -e synced ] || exit 1 ;;
    esac
    case $url in
      *narrow*/echo) exit 1 ;;
      *lossy*/echo) printf %s "$7" | cut -c 2- ;;
      */echo) printf %s "$7" | tee sent ;;
      *balanced*) echo "endpoint-$$" ;;
      *) echo endpoint ;;
    esac`;

  type Target = [kind: Check["kind"], target: string, waits?: boolean];
  const probe = (...targets: Target[]) => probeWith({}, targets);

  function probeWith(peculiarities: object, targets: Target[]) {
    const box = new Sandbox();
    box.program("wget", wget);
    box.program("nc", '[ "$*" = "fd00::1 443" ]');
    box.program(
      "nslookup",
      '[ "$1" = kubernetes.default.svc.corp.test ] && printf "Address:\\t10.96.0.10:53\\nAddress: 10.96.0.1\\n"',
    );
    const checks = targets.map(([kind, target, waits]) => ({ kind, target, subject: target, waits }));
    const command = asKubeletRunsIt(
      clientPod({ ...run, ...peculiarities }, 1, "w1", checks).spec!.containers[0]!.command,
    );
    const resolvConf = box.write(
      "resolv.conf",
      "search kube-system.svc.corp.test svc.corp.test corp.test\nnameserver 10.96.0.10\n",
    );
    const { status, stdout } = box.run(command.toSpliced(4, 4, box.write("results"), resolvConf, "2", "0"));
    expect([status, readResults(checks, stdout)]).toEqual([0, readResults(checks, box.read("results"))]);
    return { box, outcomes: readResults(checks, box.read("results")).map(({ outcome }) => outcome) };
  }

  test("passes a working network, with 64 kB each way", () => {
    const { box, outcomes } = probe(
      ["pod", "good"],
      ["service", "late-balanced"],
      ["api", "[fd00::1]:443"],
      ["dns", "10.96.0.1"],
    );
    expect(outcomes).toEqual(["ok", "ok", "ok", "ok"]);
    expect(box.read("sent")).toHaveLength(65536);
  });

  test("gives up on a connection that was opened before the rules", () => {
    expect(probe(["service", "hung-balanced"]).outcomes).toEqual(["ok"]);
  });

  test("tells each kind of failure", () => {
    const { outcomes } = probe(
      ["pod", "dead"],
      ["pod", "narrow"],
      ["pod", "lossy"],
      ["service", "dead"],
      ["service", "single"],
      ["api", "10.96.0.1:443"],
    );
    expect(outcomes).toEqual([
      "unreachable",
      "large-packets-lost",
      "large-packets-lost",
      "unreachable",
      "one-endpoint",
      "unreachable",
    ]);
  });

  test("sees that a proxy which is slow to write its rules drops an older Service when it does", () => {
    const { outcomes } = probe(["service", "late-balanced"], ["service", "dropped-balanced", true], ["pod", "good"]);
    expect(outcomes).toEqual(["ok", "unreachable", "ok"]);
  });

  test("is content with one endpoint where the network pins its clients, but not with none", () => {
    expect(
      probeWith({ pinsClients: true }, [
        ["service", "single"],
        ["service", "dead"],
      ]).outcomes,
    ).toEqual(["ok", "unreachable"]);
  });

  test("does not take the DNS server's own address for an answer", () => {
    expect(probe(["dns", "10.96.0.10"]).outcomes).toEqual(["unreachable"]);
  });
});
