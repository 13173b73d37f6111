// The part of a stack that decides its images.
import { resolve } from "node:path";
import { type Access, expandHome, isKubeconfigText } from "../../cluster/api/kubeconfig";
import { Failure } from "../../cluster/failure";
import { fieldsOf, patched, patchOf, valueAt } from "../../cluster/json";
import { plugins } from "../../components/cluster-network/network-schema";
import { stackSchema, type StackSettings } from "../../components/cluster-network/settings";
import { describeProblems, settingPath } from "../../components/core/config/diagnostics";
import { parseSettings } from "../../components/core/config/section";
import { isUnder } from "../import/draft";
import { isDamaged, notUtf8 } from "../import/files/text";
import type { StackFile } from "../stack-file";

/** No image depends on these settings, and reading them would take secrets, files or downloads. */
const irrelevant = [
  ["hosts"],
  ["ssh"],
  ["join"],
  ["rollout", "checks"],
  ...plugins.flatMap(({ suppliedKeys }) =>
    suppliedKeys.flatMap((key) => [
      ["network", key],
      ["migration", "to", key],
    ]),
  ),
  ...["caCert", "caKey", "clientCert", "clientKey"].map((key) => ["etcd", key]),
];

const accessKeys = ["kubeconfig", "context"] as const;

interface ImageSettings {
  readonly settings: StackSettings;
  readonly access: Access;
  /** What might have changed the list, and could not be read. */
  readonly unread: readonly string[];
}

/** The default kubeconfig in place of an encrypted one might be another cluster's. */
function requireAccess({ encrypted }: StackFile, flags: Access): void {
  for (const key of accessKeys) {
    const secret = encrypted.find((path) => isUnder(["cluster", key], path));
    if (secret && (flags[key] ?? flags.kubeconfig) === undefined) {
      throw new Failure(`${settingPath(...secret)} is encrypted, and this command decrypts nothing. Give --${key}.`);
    }
  }
}

function accessOf({ kubeconfig, context }: Access, flags: Access, { folder }: StackFile): Access {
  const own = kubeconfig && (isKubeconfigText(kubeconfig) ? kubeconfig : resolve(folder, expandHome(kubeconfig)));
  return { kubeconfig: flags.kubeconfig ?? own, context: flags.context ?? context };
}

/** @param flags Override the stack's kubeconfig and context. */
export function readSettings(stack: StackFile, flags: Access & { readonly kubernetes?: string }): ImageSettings {
  if (flags.kubernetes === undefined) requireAccess(stack, flags);
  const harmless = [...irrelevant, ...accessKeys.map((key) => ["cluster", key])];
  const unread = [
    ...stack.encrypted
      .filter((path) => !harmless.some((outer) => isUnder(path, outer)))
      .map((path) => `${settingPath(...path)}, which is encrypted`),
    ...(stack.hasEnvironment ? ["the stack's ESC environment"] : []),
  ];
  const present = irrelevant.filter((path) => valueAt(stack.sections, path) !== undefined);
  const sections = patched(stack.sections, patchOf(present.map((path) => ({ path, value: null }))));
  const damaged = fieldsOf(sections).find(isDamaged);
  if (damaged) throw new Failure(`${stack.file}: ${settingPath(...damaged.path)} ${notUtf8}. Save the file as UTF-8.`);
  const parsed = parseSettings(stackSchema, sections);
  if (parsed.problems) {
    const caveats = unread.map((what) => `Not read: ${what}.`);
    throw new Failure([`${stack.file}: ${describeProblems(parsed.problems)}`, ...caveats].join("\n\n"));
  }
  return { settings: parsed.settings, access: accessOf(parsed.settings.cluster, flags, stack), unread };
}
