// The gate against a catalogue of changes, judged by the test's own clients. Each test leaves the cluster as it found
// it, so any can run alone: select them with `-t "is stopped"`, `-t "does harm"`, `-t "under load"` or a change's name.
import { beforeAll, describe } from "vitest";
import { harmfulChanges } from "./gate/harmful";
import { harmlessChanges } from "./gate/harmless";
import { promises } from "./gate/promises";
import { setUpCluster } from "./gate/stack";
import { useLab } from "./harness";

useLab();
// Every group starts from the stack `atRest`.
beforeAll(setUpCluster);

describe("a harmful change", harmfulChanges);
describe("a harmless change", harmlessChanges);
describe("the gate's promises", promises);
