/** An error whose message is written for the user, and is shown without a stack. */
export class Failure extends Error {}

export function messageOf(error: unknown): string {
  // Node reports a name with several addresses as an AggregateError that has no message of its own.
  if (error instanceof AggregateError) return error.errors.map(messageOf).join("; ");
  return error instanceof Error ? error.message : String(error);
}
