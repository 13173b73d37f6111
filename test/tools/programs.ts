import { findProgram } from "../lab/process";

export function requireProgram(name: string) {
  if (!findProgram(name)) throw new Error(`This test needs ${name} on the PATH. .ci/run shows how to install it.`);
}
