import type { z } from "zod";
import { section } from "../config/section";
import { absolutePath, list, matching, setting } from "../config/values";

const checkName = matching(/^[\w./-]+$/, "the name of a kubeadm preflight check", "Swap");

export const joinSchema = section({
  /** A folder to search for `kubeadm` before the usual ones. */
  binDir: setting(absolutePath).optional(),
  /** kubeadm's preflight checks that may fail, by name. */
  ignorePreflightErrors: setting<string[], readonly string[]>(list(checkName)).optional(),
});

export type JoinSettings = z.output<typeof joinSchema>;
