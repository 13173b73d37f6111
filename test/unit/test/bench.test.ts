import { expect, test } from "vitest";
import { type Contender, describeCoreTime, describeSamples, type Job, median } from "../../bench/ratios";

const took = (contender: Contender, job: Job, ...times: number[]) =>
  times.map((seconds) => ({ contender, job, seconds, cores: { tool: seconds / 2, cluster: seconds, idle: 1 } }));
const cellsOf = (text: string, job: string) =>
  text
    .split("\n")
    .find((line) => line.includes(job))
    ?.split("|")
    .slice(2, -1)
    .map((cell) => cell.trim());

test("the median of an odd and an even number of times", () => {
  expect([median([30, 9, 10]), median([30, 9, 10, 20])]).toEqual([10, 15]);
});

test("the benchmark's ratios are of medians, and a target that is missed says so", () => {
  const text = describeSamples([
    ...took("floor", "join", 20),
    ...took("ansible", "join", 50, 60, 100),
    ...took("weft", "join", 30),
    ...took("ansible", "replace", 50),
    ...took("weft", "restore", 25),
    ...took("weft", "idle", 5),
  ]);
  expect(cellsOf(text, "Join")).toEqual(["20.0 s", "60.0 s (50.0–100.0)", "30.0 s", "1.50 × Floor (target 1.5)"]);
  expect(cellsOf(text, "Bad")).toEqual(["", "", "25.0 s", "0.50 × Ansible (target 0.45, missed)"]);
  expect(cellsOf(text, "nothing to do")).toEqual(["", "", "5.0 s", ""]);
});

test("the cores' time is a median too, for each job that has run", () => {
  const text = describeCoreTime(took("weft", "join", 30, 10, 80));
  expect([cellsOf(text, "Join"), cellsOf(text, "Bad")]).toEqual([["Weft", "15.0 s", "30.0 s", "1.0 s"], undefined]);
});
