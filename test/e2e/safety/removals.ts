import { expect, test } from "vitest";
import { on } from "../../lab/machine";
import { failed, get, kubectl, names, preview, succeeded, taintsOf, thorough, up } from "../harness";
import { interrupt, printed } from "../interrupt";
import { w1, w2, w3 } from "../workers/machines";
import { expectAtRest, expectTraffic, inSystem, current, stack, upWith } from "./stack";

const tunnel = (node: typeof w1, verb: string) =>
  on(node, `iptables --${verb} INPUT --protocol udp --dport 8472 --jump DROP`);
const uidOf = async (node: string): Promise<string> => (await get(`node ${node}`)).metadata.uid;

async function expectUntouched(node: string, uid: string) {
  const { metadata, spec } = await get(`node ${node}`);
  expect([metadata.uid, spec.unschedulable]).toEqual([uid, undefined]);
}

export function removals() {
  const replacement = { w2: { state: "removed" }, w3: {} };

  test("a worker stays while its replacement fails the probe, in that run and the next", async () => {
    const uid = await uidOf("w2");
    await tunnel(w3, "insert");
    expect(failed(await up(stack({ hosts: replacement })))).toMatch(/Traffic does not flow on 1 .*\s+w3:/);
    await expectUntouched("w2", uid);
    failed(await upWith("--continue-on-error", stack({ hosts: replacement })));
    await expectUntouched("w2", uid);
  });

  test("the replacement itself may leave, and then the worker that was to go", async () => {
    current.hosts = { w1: {}, w2: { state: "removed" }, w3: { state: "removed" } };
    expect(succeeded(await up(stack()))).toMatch(/deleted Node w3.*deleted Node w2/s);
    expect(await names("nodes")).toEqual(["cp1", "w1"]);
    await tunnel(w3, "delete");
    await expectAtRest();
  });

  test("a worker stays while its replacement cannot join, unless it is to leave regardless", thorough, async () => {
    const uid = await uidOf("w1");
    await on(w2, "mv /usr/bin/kubeadm /root");
    const hosts = { w1: { state: "removed" }, w2: {} };
    for (let run = 0; run < 2; run++) {
      expect(failed(await up(stack({ hosts })))).toContain("w2: not joined, because it lacks");
      await expectUntouched("w1", uid);
    }
    const output = failed(await up(stack({ hosts: { ...hosts, w1: { state: "removed", leaveRegardless: true } } })));
    expect(output).toMatch(/because it lacks.*This run has already removed w1/s);
    expect(await names("nodes")).toEqual(["cp1"]);
    await on(w2, "mv /root/kubeadm /usr/bin");
  });

  test("`rejoin: no` is refused, and a host that is new just joins", async () => {
    current.hosts = { w1: { rejoin: 1 }, w2: { rejoin: 1 }, w3: { state: "removed" } };
    expect(failed(await preview(stack({ hosts: { w1: { rejoin: "no" } } })))).toContain("Leave the setting out");
    succeeded(await up(stack()));
    expect(await names("nodes")).toEqual(["cp1", "w1", "w2"]);
    await expectAtRest();
  });

  test("workers rejoin one at a time, and a failure stops the rest and names who was reset", thorough, async () => {
    const [first, second] = [await uidOf("w1"), await uidOf("w2")];
    current.hosts = { ...current.hosts, w1: { rejoin: 2 }, w2: { rejoin: 2 } };
    await tunnel(w1, "insert");
    expect(failed(await up(stack()))).toMatch(/Traffic does not flow.*This run has already reset w1 to rejoin/s);
    await expectUntouched("w2", second);
    expect([await uidOf("w1"), await taintsOf("w1")]).toEqual([
      expect.not.stringContaining(first),
      ["weft/unverified"],
    ]);

    await tunnel(w1, "delete");
    expect(succeeded(await up(stack()))).toMatch(/traffic flows on w1.*deleted Node w2.*traffic flows on w2/s);
    await expectAtRest();
  });

  test("two rejoin in one run, each after the other's probe", thorough, async () => {
    current.hosts = { ...current.hosts, w1: { rejoin: 3 }, w2: { rejoin: 3 } };
    expect(succeeded(await up(stack()))).toMatch(
      /deleted Node w1.*traffic flows on w1.*draining w2.*traffic flows on w2/s,
    );
    await expectAtRest();
    await expectTraffic();
  });

  test("losing the host records resets none", async () => {
    const before = [await uidOf("w1"), await uidOf("w2")];
    await kubectl(`delete configmap weft-hosts ${inSystem}`);
    expect(succeeded(await up(stack()))).not.toContain("rejoin:");
    expect([await uidOf("w1"), await uidOf("w2")]).toEqual(before);
    await expectAtRest();
  });

  test("a removal that is reverted after the reset brings the worker back", thorough, async () => {
    await interrupt(stack({ hosts: { w2: { state: "removed" } } }), "SIGKILL", printed("running kubeadm reset"));
    expect(succeeded(await up(stack()))).toMatch(/its removal was reverted.*traffic flows on w2/s);
    await expectAtRest();
    await expectTraffic();
  });
}
