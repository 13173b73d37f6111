// Where Weft meets Pulumi's engine: values that a preview does not know, and errors that print without a stack.
import * as pulumi from "@pulumi/pulumi";
import { unknownCredential } from "../config/credentials";
import { describeProblems, type Problem } from "../config/diagnostics";
import { type Notice, planMarker, planVariable } from "../config/notices";

export function unknownOutput(): pulumi.Output<never> {
  return pulumi.output(pulumi.unknown) as pulumi.Output<never>;
}

/** `apply` never runs on a value that is not known, and the SDK has no public way to ask. */
export async function valueIfKnown<T>(output: pulumi.Output<T>): Promise<{ readonly value: T } | undefined> {
  const known = await (output as unknown as { isKnown: Promise<boolean> }).isKnown;
  return known ? new Promise((resolve) => output.apply((value) => resolve({ value }))) : undefined;
}

/** Whether any value under this key of the stack is encrypted. The SDK has no public way to ask. */
export function isSecretSetting(key: string): boolean {
  return (pulumi.runtime as unknown as { isConfigSecret: (key: string) => boolean }).isConfigSecret(key);
}

/** For a provider that reads the credential in a preview too. */
export function credentialInput(credential: string): pulumi.Output<string> {
  return pulumi.secret(credential === unknownCredential ? unknownOutput() : credential);
}

/** The SDK formats some twenty stack traces for each resource, which is half of its work on one that is idle. */
export function withoutStackTraces<T>(declare: () => T): T {
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = 0;
  try {
    return declare();
  } finally {
    Error.stackTraceLimit = limit;
  }
}

export function logNotices(notices: readonly Notice[], resource: pulumi.Resource): void {
  if (process.env[planVariable] && pulumi.runtime.isDryRun()) {
    // The engine takes `<{%` for the start of a colour.
    void pulumi.log.info(planMarker + JSON.stringify(notices).replaceAll("<{%", "\\u003c{%"), resource);
    return;
  }
  for (const { level, text } of notices) void (level === "info" ? pulumi.log.info : pulumi.log.warn)(text, resource);
}

/** Pulumi prints a RunError without a stack. */
export function runError(message: string): pulumi.RunError {
  const error = new pulumi.RunError(message);
  // The SDK still formats the stack that it does not print, and its own frames keep Node busy for up to a minute.
  error.stack = error.message;
  // The SDK awaits some Outputs only after they have failed. Node warns of each one, unless someone listens.
  if (process.listenerCount("rejectionHandled") === 0) process.on("rejectionHandled", () => undefined);
  return error;
}

export function refusal(problems: readonly Problem[]): Error {
  return runError(describeProblems(problems));
}
