// Merges the live cluster's settings over the inventory's.
import { canonicalCidr, isCidr } from "../../cluster/cidr";
import { fieldsOf, isMap } from "../../cluster/json";
import { listOf } from "../../cluster/wording";
import { settingPath } from "../../components/core/config/diagnostics";
import { type Claim, type Draft, isUnder, type Note } from "./draft";
import { matchHosts } from "./nodes";

/** Sections in which a value other than the running one would restart pods. */
const running = ["network", "etcd", "kubeProxy", "cluster.apiEndpoint", "cluster.localBalancer"];

const keyOf = (path: readonly string[]): string => JSON.stringify(path).toLowerCase();

/** Gives equal text for two spellings of one value. */
function normalized(value: unknown): string {
  if (Array.isArray(value)) return value.map(normalized).sort().join();
  if (isMap(value)) return normalized(Object.entries(value).map(([key, item]) => `${key}=${normalized(item)}`));
  const text = String(value).toLowerCase();
  return isCidr(text) ? canonicalCidr(text) : text.replace(/^v(?=\d)/, "");
}

function shown(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

function disagreement(own: Claim, live: Claim): Note[] {
  if (normalized(own.value) === normalized(live.value)) return [];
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
  const entries = isMap(claim.value) ? fieldsOf(claim.value, claim.path) : [];
  return [claim, ...entries.map((entry) => ({ ...claim, ...entry }))];
}

export function merge(inventory: Draft, live: Draft): Draft {
  const shownByCluster = live.claims.filter((claim) => !isHost(claim));
  const seen = new Map(shownByCluster.flatMap(withEntries).map((claim) => [keyOf(claim.path), claim]));
  const plugin = seen.get(keyOf(["network", "plugin"]));
  const liveOnly = plugin ? running : running.filter((section) => !["network", "etcd"].includes(section));
  const isLiveOnly = (path: readonly string[]): boolean => liveOnly.some((section) => isUnder(path, section));

  const own = inventory.claims.filter((claim) => !isHost(claim));
  const unseen = own.filter(({ path }) => !seen.has(keyOf(path)));
  const disagreements = own.flatMap((claim) => {
    const conflicting = seen.get(keyOf(claim.path));
    return conflicting ? disagreement(claim, conflicting) : [];
  });
  const ownNotes = inventory.notes.flatMap((note): Note[] => {
    if (!note.about || !(isLiveOnly(note.about) || seen.has(keyOf(note.about)))) return [note];
    const remedy = "What runs in the cluster counts.";
    return note.level === "lost" && note.where ? [{ ...note, level: "info", remedy }] : [];
  });
  const hosts = matchHosts(inventory.claims.filter(isHost), live.claims.filter(isHost));
  return {
    claims: [...shownByCluster, ...unseen.filter(({ path }) => !isLiveOnly(path)), ...hosts.claims],
    notes: [
      ...live.notes,
      ...ownNotes,
      ...disagreements,
      ...leftOut(unseen.filter(({ path }) => isLiveOnly(path))),
      ...hosts.notes,
    ],
  };
}
