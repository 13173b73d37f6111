// Makes a stack of claims, without those that Weft would refuse.
import { isMap, type Json } from "../../cluster/json";
import { type Problem, settingPath } from "../../components/core/config/diagnostics";
import { stackSchema } from "../../components/cluster-network/settings";
import { parseSettings } from "../../components/core/config/section";
import { type Claim, type Draft, DraftBuilder, grouped, isUnder } from "./draft";

interface Stack extends Draft {
  /** By section, without `weft:`. */
  readonly settings: Json;
}

/** Of two claims to one path the later counts. `patchOf` would not do, since a host may be called `constructor`. */
function assemble(claims: readonly Claim[], depth = 0): unknown {
  const own = claims.findLast(({ path }) => path.length === depth)?.value;
  const deeper = claims.filter(({ path }) => path.length > depth);
  if (deeper.length === 0) return own;
  const parts = [...grouped(deeper, ({ path }) => path[depth] ?? "")];
  return {
    ...(isMap(own) && own),
    ...Object.fromEntries(parts.map(([key, part]) => [key, assemble(part, depth + 1)])),
  };
}

function problemsOf(claims: readonly Claim[]): readonly Problem[] {
  return parseSettings(stackSchema, assemble(claims)).problems ?? [];
}

const isPlugin = ({ path }: Claim): boolean => isUnder(path, "network.plugin");

/** Each claim under its own path and every path above that. */
function byPath(claims: readonly Claim[]): Map<string, Claim[]> {
  const places = claims.flatMap((claim) =>
    claim.path.map((_, index) => ({ claim, path: settingPath(...claim.path.slice(0, index + 1)) })),
  );
  return new Map([...grouped(places, ({ path }) => path)].map(([path, all]) => [path, all.map(({ claim }) => claim)]));
}

function suspectsOf(path: string, claims: ReadonlyMap<string, Claim[]>): Claim[] {
  const above = path.replace(/(\.[\w-]+|\["(?:[^"\\]|\\.)*"\]|\[\d+\])$/, "");
  return claims.get(path) ?? (above === path ? [] : suspectsOf(above, claims));
}

/** A map such as `felix` is refused as a whole, for what may be one entry. */
function culpritsOf(problem: Problem, suspects: readonly Claim[], plugin: readonly Claim[]): readonly Claim[] {
  const failsAlone = (claim: Claim): boolean =>
    problemsOf([...plugin, claim]).some(({ path, reason }) => path === problem.path && reason === problem.reason);
  const culprits = suspects.length > 1 ? suspects.filter(failsAlone) : [];
  return culprits.length > 0 ? culprits : suspects;
}

function withPlugin(claims: readonly Claim[], draft: DraftBuilder): readonly Claim[] {
  if (claims.some(isPlugin)) return claims;
  const text =
    "No network plugin was found, so the stack says external. To have one installed, set weft:network.plugin.";
  draft.note("lost", undefined, text);
  const external = { path: ["network", "plugin"], value: "external", source: "Weft" };
  return [...claims.filter(({ path }) => path[0] !== "network"), external];
}

export function makeStack(given: readonly Claim[]): Stack {
  const draft = new DraftBuilder();
  let claims = withPlugin(given, draft);
  for (let problems = problemsOf(claims); problems.length > 0; problems = problemsOf(claims)) {
    const [places, plugin] = [byPath(claims), claims.filter(isPlugin)];
    const dropped = new Set<Claim>();
    for (const problem of problems) {
      const culprits = culpritsOf(problem, suspectsOf(problem.path, places), plugin);
      const [first] = culprits;
      if (!first) throw new Error(`No claim is behind ${problem.path}: ${problem.reason}`);
      // A group's variable would otherwise be reported for each of its hosts.
      const subject = problem.path.replace(/^weft:hosts(\.[\w-]+|\[".*?"\])\.(?=labels|taints|ssh|join)/, "a host's ");
      const what = culprits.length > 1 && !places.has(problem.path) ? `, and what belongs with it` : "";
      draft.note("lost", first.source, `Left out: ${subject}${what}. ${problem.reason} ${problem.remedy}`);
      for (const claim of culprits) dropped.add(claim);
    }
    const kept = claims.filter((claim) => !dropped.has(claim));
    claims = withPlugin(kept, draft);
  }
  return { settings: assemble(claims) as Json, claims, notes: draft.notes };
}
