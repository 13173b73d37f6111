// A host's settings that Kubespray and Kismatic give alike.
import { isAbsolute } from "node:path";
import { isMap } from "../../cluster/json";
import { derived, type DraftBuilder, type Found } from "./draft";

export function claimLabelsAndTaints(
  draft: DraftBuilder,
  host: string,
  labels: Found | undefined,
  taints: Found | undefined,
): void {
  if (labels && isMap(labels.value)) {
    const entries = Object.entries(labels.value);
    // Pulumi takes a map with only this key for a secret.
    if (entries.length === 1 && entries[0]?.[0] === "secure") {
      draft.claim(["hosts", host, "labels"], { ...labels, value: [entries[0].join("=")] });
    } else {
      for (const [name, value] of entries) {
        draft.claims.push({ ...labels, path: ["hosts", host, "labels", name], value });
      }
    }
  } else draft.claim(["hosts", host, "labels"], labels);
  draft.claim(["hosts", host, "taints"], taints);
}

/** The path of a key, and never the key itself. */
export function keyPath(draft: DraftBuilder, found: Found | undefined): Found | undefined {
  if (!found) return undefined;
  if (typeof found.value !== "string" || /\n|PRIVATE KEY|^.{256}/.test(found.value)) {
    const command = "pulumi config set --secret --path weft:ssh.privateKey < KEY_FILE";
    draft.note("warning", found.source, `That is no path, and keys are not copied. Run: ${command}`);
    return undefined;
  }
  if (!isAbsolute(found.value) && !found.value.startsWith("~")) {
    draft.note("warning", found.source, "The key's path is relative, and Weft looks for it from its own folder.");
  }
  return found;
}

/** The `interface` for one of Calico's ways to find a node's address. */
export function interfaceByMethod(draft: DraftBuilder, method: Found | undefined): Found | undefined {
  if (!method || method.value === "kubernetes-internal-ip") return undefined;
  const [, kind, argument = ""] = /^(interface|can-reach|cidr)=(.+)$/.exec(String(method.value)) ?? [];
  if (kind === "interface") return derived(method, () => ({ regex: argument.split(/\s*,\s*/).join("|") }));
  if (kind) return derived(method, () => ({ [kind === "cidr" ? "cidr" : "canReach"]: argument }));
  const text = "Weft lacks this way to choose an interface, and uses the one with the Node's address.";
  draft.note(method.value === "first-found" ? "warning" : "lost", method.source, text, "network");
  return undefined;
}
