// Rollouts on a cluster that is already running.
import { beforeAll, describe } from "vitest";
import { startFrom, useLab } from "./harness";
import { changes } from "./rollout/changes";
import { faults } from "./rollout/faults";
import { removalAndHandover } from "./rollout/handover";
import { interruptions } from "./rollout/interruptions";

useLab("--workers", "3");

// Joins w1 and w2. The groups' stacks list no host, since a rollout needs only the API.
beforeAll(() => startFrom({ kubeProxy: {} }));

describe("changes", changes);
describe("faults", faults);
describe("interruptions", interruptions);
describe("removal and handover", removalAndHandover);
