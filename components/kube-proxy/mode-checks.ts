// What a preview says of the mode: of its future, and of the programs that depend on it.
import { commandWordsOf } from "../../cluster/command-line";
import { valueAt } from "../../cluster/json";
import { journalAmong } from "../../cluster/state/journal";
import { type AdoptedProxy, kubeProxyIdentity } from "../core/adoption/running-proxy";
import { withFlags } from "../core/kube/containers";
import type { PlanContext } from "../core/plan/context";
import type { ProxyChoices } from "./adoption";
import type { ModeChange } from "./modes";
import { checkNeighbours } from "./neighbours";

export function checkMode(
  { mode, fields }: ModeChange,
  { flags }: ProxyChoices,
  running: string | undefined,
  adopted: AdoptedProxy | undefined,
  context: PlanContext,
): void {
  const { facts, diagnostics } = context;
  if (mode === "ipvs") {
    diagnostics.warn(
      "Kubernetes has deprecated kube-proxy's ipvs mode: it is to be off by default in 1.40, and gone in 1.43. " +
        "To leave it, set weft:kubeProxy.mode to nftables or iptables.",
    );
  }
  const behind = journalAmong(facts.configMaps, kubeProxyIdentity.name).behind.map((outdated) => outdated.mode);
  const from = [...new Set([running ?? "", ...behind])].filter((each) => each !== "" && each !== mode);
  const words = adopted && !adopted.file ? commandWordsOf(withFlags(adopted.container, flags)) : [];
  const hasStrictArp =
    valueAt(fields, ["ipvs", "strictARP"]) === true || words.some((word) => /^--ipvs-strict-arp(=true)?$/.test(word));
  if (from.length > 0) checkNeighbours({ from, to: mode, hasStrictArp }, context);
}

export function warnOfEmptyMode(mode: string, { diagnostics }: PlanContext): void {
  diagnostics.warn(
    `kube-proxy's mode is empty, which means iptables before 1.40 and nftables from then on. Weft keeps it in ${mode} ` +
      "mode across that upgrade, unless weft:kubeProxy.mode names another.",
  );
}
