// `weft check` and `weft status` where something is wrong. For a healthy cluster, see first-cluster.test.ts.
import { describe, expect, test } from "vitest";
import { thorough, useLab } from "./harness";
import { checkScenarios } from "./looking/check";
import { statusScenarios } from "./looking/status";
import { weft } from "./looking/weft";

describe("looking at a cluster", thorough, () => {
  useLab();

  test("one with no network and no stack is incomplete", async () => {
    expect(await weft("incomplete", "status")).toContain("Weft manages nothing on this cluster");
    expect(await weft("incomplete", "check")).toMatch(/traffic on cp1: the node is not Ready: .*network/);
  });

  describe("weft check", checkScenarios);
  describe("weft status", statusScenarios);
});
