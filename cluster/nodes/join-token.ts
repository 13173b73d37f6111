import { randomInt } from "node:crypto";
import type { V1ConfigMap, V1Secret } from "@kubernetes/client-node";
import { paths } from "../api/paths";
import { clusterInfoPath, readDiscovery } from "../state/discovery";
import { Failure } from "../failure";
import { labels, managedByWeft, systemNamespace } from "../names";
import { waitFor } from "../waiting";
import type { StepContext } from "../api/client";

const alphabet = "abcdefghijklmnopqrstuvwxyz0123456789";

/** For people who list the tokens. Anyone may choose such an id, so Weft relies on its host records. */
const idPrefix = "weft";

function randomText(length: number): string {
  return Array.from({ length }, () => alphabet.charAt(randomInt(alphabet.length))).join("");
}

/** A bootstrap token whose id is none of `takenIds`. */
export function newToken(takenIds: readonly string[]): string {
  const id = idPrefix + randomText(6 - idPrefix.length);
  return takenIds.includes(id) ? newToken(takenIds) : `${id}.${randomText(16)}`;
}

export function idOf(token: string): string {
  return token.split(".")[0] ?? "";
}

export interface TokenRequest {
  readonly token: string;
  readonly lifeMinutes: number;
}

const signingMs = 60_000;

async function awaitPublished(
  { api, signal }: StepContext,
  isWanted: (tokenIds: readonly string[]) => boolean,
): Promise<boolean> {
  const check = async (): Promise<boolean> =>
    isWanted(readDiscovery(await api.find<V1ConfigMap>(clusterInfoPath))?.tokenIds ?? []);
  return (await waitFor(check, { timeoutMs: signingMs, signal, everyMs: 200 })) ?? false;
}

function deleteTokens({ api }: StepContext): Promise<void> {
  return api.delete(paths.secrets(systemNamespace), { labelSelector: labels.token });
}

/** Makes this run's token valid, in place of any that a failed run left. */
export async function issueToken(context: StepContext, { token, lifeMinutes }: TokenRequest): Promise<void> {
  const { api, report } = context;
  const [id = "", secret = ""] = token.split(".");
  const name = `bootstrap-token-${id}`;
  await deleteTokens(context);
  await api.apply<V1Secret>(paths.secrets(systemNamespace, name), {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name, labels: { ...managedByWeft, [labels.token]: "true" } },
    type: "bootstrap.kubernetes.io/token",
    stringData: {
      "token-id": id,
      "token-secret": secret,
      expiration: new Date(api.serverTime() + lifeMinutes * 60_000).toISOString().replace(/\.\d+Z$/, "Z"),
      description: "Made by Weft for one run",
      "usage-bootstrap-authentication": "true",
      "usage-bootstrap-signing": "true",
      "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
    },
  });

  // By its signature a later run finds a token that was left. It also shows that the cluster has taken the token up.
  let signed = false;
  try {
    signed = await awaitPublished(context, (ids) => ids.includes(id));
  } finally {
    if (!signed) await deleteTokens(context);
  }
  if (!signed) {
    throw new Failure(
      "The cluster did not sign the join token. kube-controller-manager must run its bootstrapsigner controller.",
    );
  }
  report(`issued a token for ${lifeMinutes} minutes`);
}

/** Deletes tokens by Weft's label, so a token that the user supplied is never revoked. */
export async function revokeTokens(context: StepContext, own: readonly string[]): Promise<void> {
  await deleteTokens(context);
  // The next run looks for leftovers in cluster-info, and must not find these.
  await awaitPublished(context, (ids) => !ids.some((id) => own.includes(id)));
  context.report("revoked");
}
