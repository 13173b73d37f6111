// Chooses the control plane on which netctl runs.
import { connect } from "node:net";
import * as pulumi from "@pulumi/pulumi";
import type { Login } from "../core/ssh/logins";

const dialMs = 5000;

/** A host behind a bastion or a proxy cannot be tried from here, and is assumed to be up. */
function answers({ host, port, bastion, openSsh }: Login): Promise<boolean> {
  if (bastion ?? openSsh?.proxyCommand) return Promise.resolve(true);
  return new Promise((resolve) => {
    const socket = connect({ host, port, timeout: dialMs });
    const settle = (outcome: boolean) => (): void => {
      resolve(outcome);
      socket.destroy();
    };
    // Waits for the SSH banner, since the kernel of a machine that hangs still accepts connections.
    socket.once("data", settle(true)).on("timeout", settle(false)).on("error", settle(false)).on("end", settle(false));
  });
}

/** The last one is not tried, so that the Command reports why it cannot be reached. */
export async function firstThatAnswers([first, ...others]: readonly [Login, ...Login[]]): Promise<Login> {
  const [next, ...rest] = others;
  return next === undefined || (await answers(first)) ? first : firstThatAnswers([next, ...rest]);
}

/** Chooses when the Command's turn has come: a Node shows that its host is down only after most of a minute. */
export function loginAfter(
  previous: pulumi.CustomResource,
  logins: readonly [Login, ...Login[]],
): Login | pulumi.Output<Login> {
  if (logins.length === 1 || pulumi.runtime.isDryRun()) return logins[0];
  return previous.id.apply(() => firstThatAnswers(logins));
}
