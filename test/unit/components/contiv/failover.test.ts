import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import * as pulumi from "@pulumi/pulumi";
import { expect, onTestFinished, test } from "vitest";
import { firstThatAnswers, loginAfter } from "../../../../components/contiv/failover";
import type { Login } from "../../../../components/core/ssh/logins";

const behaviours = {
  greets: (socket: Socket) => socket.end("SSH-2.0-test\r\n"),
  "hangs up": (socket: Socket) => socket.end(),
  resets: (socket: Socket) => socket.resetAndDestroy(),
  "says nothing": () => undefined,
};

async function host(behaviour: keyof typeof behaviours) {
  const dials: Socket[] = [];
  const server = createServer((socket) => {
    dials.push(socket.on("error", () => undefined));
    behaviours[behaviour](socket);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return { dials, login: { host: "127.0.0.1", port: (server.address() as AddressInfo).port } as Login };
}

test("the first host that greets is chosen, and no later one is dialled", async () => {
  const [first, second] = [await host("greets"), await host("greets")];
  expect(await firstThatAnswers([first.login, second.login, second.login])).toBe(first.login);
  expect(second.dials).toEqual([]);
});

test.each(["hangs up", "resets", "says nothing"] as const)("one that %s is passed over", async (behaviour) => {
  const [first, second, third] = [await host(behaviour), await host("greets"), await host("greets")];
  expect(await firstThatAnswers([first.login, second.login, third.login])).toBe(second.login);
});

test("the last is chosen untried, so that the Command says what is wrong with it", async () => {
  const [first, last] = [await host("hangs up"), await host("hangs up")];
  expect(await firstThatAnswers([first.login, last.login])).toBe(last.login);
  expect(last.dials).toEqual([]);
});

test("one behind a bastion is not dialled from here", async () => {
  const [first, second] = [await host("hangs up"), await host("greets")];
  const hidden = { ...first.login, bastion: second.login };
  expect(await firstThatAnswers([hidden, second.login])).toBe(hidden);
  expect([first.dials, second.dials]).toEqual([[], []]);
});

async function chosenAfter(id: Promise<string>, preview: boolean) {
  const [first, second] = [await host("hangs up"), await host("greets")];
  await pulumi.runtime.setMocks({ newResource: () => ({ id: "", state: {} }), call: () => ({}) }, "w", "s", preview);
  const previous = { id: pulumi.output(id) } as pulumi.CustomResource;
  return { first, second, login: loginAfter(previous, [first.login, second.login]) };
}

test("a preview dials nobody", async () => {
  const { first, login } = await chosenAfter(Promise.resolve("id"), true);
  expect(login).toBe(first.login);
  expect(first.dials).toEqual([]);
});

test("a run chooses only once the step before has ended", async () => {
  let end = (_id: string): void => undefined;
  const { first, second, login } = await chosenAfter(new Promise((resolve) => (end = resolve)), false);
  await firstThatAnswers([second.login, second.login]);
  expect(first.dials).toEqual([]);
  end("id");
  expect(await new Promise((resolve) => pulumi.output(login).apply(resolve))).toEqual(second.login);
});
