// The API's side of a round of joins.
import { deleteOrphans } from "../drain";
import { type HostRecord, saveHostRecords } from "../host-records";
import { issueToken, revokeTokens, type TokenRequest } from "../join-token";
import type { StepContext } from "./context";

export interface JoinOpening {
  /** Unset if every host has a token from the user. */
  readonly token: TokenRequest | undefined;
  readonly records: Readonly<Record<string, HostRecord>>;
  readonly joining: readonly string[];
}

export interface JoinClosing {
  readonly records: Readonly<Record<string, HostRecord>>;
  /** The ids of Weft's own tokens that are valid by now. */
  readonly revoke: readonly string[];
}

export async function openJoins(context: StepContext, { token, records, joining }: JoinOpening): Promise<void> {
  await saveHostRecords(context.api, records);
  // A Node that comes back gets another block of addresses, in which its earlier pods cannot live.
  for (const node of joining) await deleteOrphans(context.api, node);
  if (token) await issueToken(context, token);
}

export async function closeJoins(context: StepContext, { records, revoke }: JoinClosing): Promise<void> {
  if (revoke.length > 0) await revokeTokens(context, revoke);
  // Last, because the records name the token until it is revoked.
  if (Object.keys(records).length > 0) await saveHostRecords(context.api, records);
}
