// No default costs a node, a network or the stack's state, and drift is seen whole.
import { beforeAll, describe } from "vitest";
import { succeeded, up, useLab } from "./harness";
import { drift } from "./safety/drift";
import { flags } from "./safety/flags";
import { hangs } from "./safety/hangs";
import { removals } from "./safety/removals";
import { secrets } from "./safety/secrets";
import { stack } from "./safety/stack";

useLab("--workers", "3");
beforeAll(async () => void succeeded(await up(stack())));

describe("drift", drift);
describe("Pulumi's flags", flags);
describe("removals", removals);
describe("waits", hangs);
describe("secrets", secrets);
