import fc from "fast-check";
import { marked, type Token } from "marked";
import { describe, expect, test } from "vitest";
import { asMarkdown, inline } from "../../../cli/plan/markdown";
import { planOf } from "../../../cli/plan/plan";
import { planMarker } from "../../../components/core/config/notices";
import { afterInstall, check, facts, nodesUpTo, plan } from "../support/facts";

const urn = (chain: string, name: string) => `urn:pulumi:prod::net::${chain}::${name}`;
const ofWeft = (type: string, name: string) => urn(`weft:index:ClusterNetwork$${type}`, name);
const daemonSet = { op: "update", urn: ofWeft("kubernetes:apps/v1:DaemonSet", "weft-flannel") };

function planFor(notices: object[], steps = [daemonSet], more: object[] = [], hasPassed = true) {
  const diagnostics = [{ severity: "info", message: `${planMarker}${JSON.stringify(notices)}\n` }, ...more];
  return planOf({ hasPassed, stdout: JSON.stringify({ steps, diagnostics }), stderr: "" }, undefined);
}

const flannel = { network: { plugin: "flannel" } };
function noticesOf(stack: object, nodes = 48) {
  const bare = facts({ nodes: nodesUpTo(nodes) });
  return check(stack, afterInstall(plan(flannel, bare), bare)).allNotices;
}

describe("the plan", () => {
  test("says what changes from what to what, and where it restarts in how many waves", () => {
    const made = planFor(
      noticesOf({ network: { plugin: "flannel", mtu: 1400 }, rollout: { waves: [1, "25%", "100%"] } }),
    );
    expect(made).toMatchObject({ verdict: "healthy", stack: "prod", hasChanges: true });
    const [change] = made.changes;
    expect(change).toMatchObject({ kind: "restart", subject: "flannel", waves: [1, 11, 36] });
    expect([change!.settings, change!.nodes!.length]).toEqual([[{ name: "mtu", from: null, to: "1400" }], 48]);
    expect(asMarkdown(made)).toMatch(
      /mtu unset → 1400; restarts on 48 nodes.*\n {2}- In 3 waves \(1, then 11, then 36\)/,
    );
  });

  test("puts what cannot be undone first, and what was not checked apart", () => {
    const made = planFor(noticesOf({ network: { plugin: "flannel", state: "removed" } }));
    expect(made.changes.filter(({ cannotBeUndone }) => cannotBeUndone)).toMatchObject([{ kind: "uninstall" }]);
    expect(asMarkdown(made)).toMatch(
      /^### Weft, stack prod: changes, and not all can be undone\n\n\*\*Cannot be undone\*\*\n\n- flannel: uninstalled[^]*\*\*Not checked\*\*\n\n- that every node/,
    );
  });

  test("fits a screen with 250 nodes, and a comment with anything", () => {
    expect(asMarkdown(planFor(noticesOf({ network: { plugin: "flannel", mtu: 1400 } }, 250))).length).toBeLessThan(
      1000,
    );
    const many = ["info", "warning"].flatMap((level) => Array(500).fill({ level, text: "@ ".repeat(3000) }));
    const steps = Array(2000).fill({ op: "create", urn: urn("a:b:C", "x".repeat(90)) });
    expect(asMarkdown(planFor(many, steps)).length).toBeLessThan(65_536);
  });

  test("has changes if any resource of the program has, and none otherwise", () => {
    const same = { ...daemonSet, op: "same" };
    expect(asMarkdown(planFor([], [same]))).toBe("### Weft, stack prod: no changes\n");
    const machine = { op: "replace", urn: urn("cloud:vm:Machine", "w1") };
    expect(asMarkdown(planFor([], [same, machine]))).toContain("program**\n\n- replace `cloud:vm:Machine` `w1`");
  });

  test("is never healthy if the preview has failed, or has not run Weft", () => {
    const error = { severity: "error", message: "weft:network.mtu = ```\n  Too small." };
    expect(asMarkdown(planFor([], [], [error], false))).toContain("has failed\n\n````text\nweft:network.mtu = ```\n");
    expect(planOf({ hasPassed: false, stdout: "", stderr: "no stack\n" }, "a").errors).toEqual(["no stack"]);
    expect(planOf({ hasPassed: true, stdout: "{}", stderr: "" }, "a").verdict).toBe("refused");
  });
});

test("any text stays text", () => {
  const pieces = [
    ..."`*_~[]()<>!#@:|\\&$-+.'= \n\t1a",
    "``",
    "www.example.com",
    "https://a.example",
    "<b>",
    "\n/close",
  ];
  const texts = fc.array(fc.constantFrom(...pieces), { minLength: 1, maxLength: 14 }).map((all) => all.join(""));
  fc.assert(
    fc.property(
      texts.filter((text) => text.trim() !== ""),
      (text) => {
        const [list, ...rest] = marked.lexer(`- ${inline(text)}`) as any[];
        const [line, ...blocks] = list.items[0].tokens;
        const tokens: Token[] = line.tokens;
        expect([list.items.length, rest, blocks]).toEqual([1, [], []]);
        for (const { type, raw } of tokens) if (type !== "codespan") expect(raw).toMatch(/^[\w '().,;:-]*$/);
        const shown = tokens.map((token: any) => token.text).join("");
        expect(shown.replace(/[\s`]/g, "")).toBe(text.replace(/[\s`]/g, ""));
      },
    ),
    { numRuns: 2000 },
  );
});
