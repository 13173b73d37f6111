import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse, parseAllDocuments } from "yaml";

export const examplePath = (name: string) => join(__dirname, "../../../examples", name);
const read = (name: string) => readFileSync(examplePath(name), "utf8");

/** Each example stack's name, and its config as `ClusterNetwork` takes it. */
export const exampleStacks = readdirSync(examplePath("stacks")).map((file): [string, Record<string, any>] => {
  const sections = Object.entries(parse(read(`stacks/${file}`)).config);
  return [file.split(".")[1]!, Object.fromEntries(sections.map(([key, value]) => [key.replace(/^weft:/, ""), value]))];
});

export const roleObjects = parseAllDocuments(read("pipelines/read-only-role.yaml")).map((each) => each.toJS());
/** The jobs that both pipelines have. */
export const jobs = ["preview", "canary", "rest", "drift"];
export const github = parse(read("pipelines/github-actions.yml"));
export const gitlab = parse(read("pipelines/gitlab-ci.yml"));

/** A job, merged with the job that it extends. */
export const gitlabJob = (name: string) => ({ ...gitlab[gitlab[name].extends], ...gitlab[name] });
