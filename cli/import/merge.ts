// Lays what the cluster shows over what the inventory says.
import { canonicalCidr, isCidr } from "../../cluster/cidr";
import { fieldsOf, isJson } from "../../cluster/json";
import { listOf } from "../../cluster/wording";
import { settingPath } from "../../components/core/config/diagnostics";
import type { Claim, Draft, Note } from "./draft";
import { isUnder } from "./drafting";
import { matchHosts } from "./nodes";

/** A setting here that differs from what runs would restart something. */
const running = ["network", "etcd", "kubeProxy", "cluster.apiEndpoint", "cluster.localBalancer"];

const keyOf = (path: readonly string[]): string => JSON.stringify(path).toLowerCase();

/** The same for two spellings of one value. */
function meaningOf(value: unknown): string {
  if (Array.isArray(value)) return value.map(meaningOf).sort().join();
  if (isJson(value)) return meaningOf(Object.entries(value).map(([key, item]) => `${key}=${meaningOf(item)}`));
  const text = String(value).toLowerCase();
  return isCidr(text) ? canonicalCidr(text) : text.replace(/^v(?=\d)/, "");
}

function shown(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

function disagreement(own: Claim, live: Claim): Note[] {
  if (meaningOf(own.value) === meaningOf(live.value)) return [];
  const text = `${settingPath(...live.path)} is ${shown(own.value)} here, but ${shown(live.value)} in ${live.source}. The stack has the cluster's.`;
  return [{ level: "warning", where: own.source, text }];
}

function leftOut(claims: readonly Claim[]): Note[] {
  const names = [...new Set(claims.map(({ path }) => settingPath(...path.slice(0, 3))))];
  const text = `Left out, so that adoption changes nothing that runs: the inventory's ${listOf(names)}.`;
  return names.length > 0 ? [{ level: "info", text }] : [];
}

const isHost = ({ path }: Claim): boolean => path[0] === "hosts";

/** A map may be one claim on one side, and a claim for each entry on the other. */
function withEntries(claim: Claim): Claim[] {
  const entries = isJson(claim.value) ? fieldsOf(claim.value, claim.path) : [];
  return [claim, ...entries.map((entry) => ({ ...claim, ...entry }))];
}

export function merge(inventory: Draft, live: Draft): Draft {
  const shownByCluster = live.claims.filter((claim) => !isHost(claim));
  const seen = new Map(shownByCluster.flatMap(withEntries).map((claim) => [keyOf(claim.path), claim]));
  const plugin = seen.get(keyOf(["network", "plugin"]));
  const settled = plugin ? running : running.filter((section) => !["network", "etcd"].includes(section));
  const isSettled = (path: readonly string[]): boolean => settled.some((section) => isUnder(path, section));

  const own = inventory.claims.filter((claim) => !isHost(claim));
  const unseen = own.filter(({ path }) => !seen.has(keyOf(path)));
  const disagreements = own.flatMap((claim) => {
    const rival = seen.get(keyOf(claim.path));
    return rival ? disagreement(claim, rival) : [];
  });
  const ownNotes = inventory.notes.flatMap((note): Note[] => {
    if (!note.about || !(isSettled(note.about) || seen.has(keyOf(note.about)))) return [note];
    const remedy = "What runs in the cluster counts.";
    return note.level === "lost" && note.where ? [{ ...note, level: "info", remedy }] : [];
  });
  const hosts = matchHosts(inventory.claims.filter(isHost), live.claims.filter(isHost));
  return {
    claims: [...shownByCluster, ...unseen.filter(({ path }) => !isSettled(path)), ...hosts.claims],
    notes: [
      ...live.notes,
      ...ownNotes,
      ...disagreements,
      ...leftOut(unseen.filter(({ path }) => isSettled(path))),
      ...hosts.notes,
    ],
  };
}
