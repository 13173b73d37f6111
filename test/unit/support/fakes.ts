// Replacements for what a step builds for itself. Each lasts for the current test.
import { onTestFinished, vi } from "vitest";
import { NodeJobs } from "../../../cluster/nodes/node-jobs";

/** Jobs and pulls start no pod, and succeed unless the test gives them another result. */
export function fakeNodeJobs() {
  const jobs = {
    run: vi.fn<NodeJobs["run"]>().mockResolvedValue(""),
    pull: vi.fn<NodeJobs["pull"]>().mockResolvedValue(),
  };
  const open = vi.spyOn(NodeJobs, "open").mockResolvedValue(jobs as unknown as NodeJobs);
  onTestFinished(() => open.mockRestore());
  return jobs;
}

/** Makes the code that imports a class from `module` construct `Subclass` instead. */
export function useSubclass<Name extends string, Class extends new (...args: any[]) => object>(
  module: Record<Name, Class>,
  name: Name,
  Subclass: NoInfer<Class>,
) {
  const spy = vi.spyOn(module as unknown as Record<string, (...args: unknown[]) => object>, name as string);
  // `new` cannot call an arrow function.
  spy.mockImplementation(function (...args) {
    return new Subclass(...args);
  });
  onTestFinished(() => spy.mockRestore());
}
