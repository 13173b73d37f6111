import { createRequire } from "node:module";
import type * as library from "ssh2";

/** Most runs connect to nothing, and should not wait for the library to load. */
export function ssh2(): typeof library {
  return createRequire(__filename)("ssh2") as typeof library;
}
