import { readFileSync } from "node:fs";
import { expandHome } from "../../cluster/api/kubeconfig";

/** A file on the user's machine that a setting names. */
export function readIfPossible(path: string): string | undefined {
  try {
    return readFileSync(expandHome(path), "utf8");
  } catch {
    return undefined;
  }
}
