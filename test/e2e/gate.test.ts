// The gate against a catalogue of changes, judged by the test's own clients. Each test leaves the cluster as it found
// it, so any can run alone: select them with `-t "is stopped"`, `-t "does harm"`, `-t "under load"` or an entry's name.
import { beforeAll, describe } from "vitest";
import { setUpCluster } from "./gate/stack";
import { useLab } from "./harness";

useLab();
beforeAll(setUpCluster);

describe("a harmful change", () => import("./gate/harmful").then(() => undefined));
describe("a harmless change", () => import("./gate/harmless").then(() => undefined));
describe("the gate's promises", () => import("./gate/promises").then(() => undefined));
