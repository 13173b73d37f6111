// `weft:agents`: what a site adds to an agent's pods.
import type { z } from "zod";
import { isMap } from "../../../cluster/json";
import { cpu, memory } from "./quantities";
import { named, section } from "./section";
import { labelName, labelValue } from "./selector";
import { tolerations } from "./tolerations";
import { Invalid, matching, objectName, port, type Reader, setting, yesOrNo } from "./values";

type Scalars = Readonly<Record<string, string | number | boolean>>;

export interface SecretKey {
  /** The name of a Secret in the agent's namespace. */
  readonly secret: string;
  /** The key in that Secret that holds the value. */
  readonly key: string;
}

function scalar(value: unknown): string {
  if (!isMap(value) && !Array.isArray(value)) return String((value as Scalars[string] | null) ?? "");
  throw new Invalid(
    "Each name must have a single value.",
    `Quote a value that is JSON. After --path, put a name with dots in ["…"].`,
  );
}

function mapOf<T>(readKey: Reader<string>, readValue: Reader<T>): Reader<Record<string, T>> {
  return (value) => {
    if (!isMap(value)) throw new Invalid("This must be a map from names to values.", "Write it like {name: value}.");
    return Object.fromEntries(
      Object.keys(value)
        .sort()
        .map((key) => [readKey(key), readValue(value[key])]),
    );
  };
}

function variableValue(value: unknown): string | SecretKey {
  if (!isMap(value) || Object.keys(value).sort().join() !== "key,secret") return scalar(value);
  const key = matching(/^[\w.-]+$/, "a Secret's key", "token")(value.key);
  return { secret: objectName("a Secret's name", "agent-login")(value.secret), key };
}

/** Weft and the DaemonSet controller keep their own records under these. */
const reserved = /^(weft\/|controller-revision-hash$|pod-template-generation$)/;

function metadataKey(value: unknown): string {
  if (reserved.test(labelName(value))) {
    throw new Invalid(`${labelName(value)} is not the stack's to set.`, "Leave it out.");
  }
  return labelName(value);
}

const variableName = matching(/^[A-Za-z_][\w.-]*$/, "a variable's name", "GOMEMLIMIT");

function switchOrPort(value: unknown): boolean | number {
  return /^\s*\d+\s*$/.test(String(value)) ? port(value) : yesOrNo(value);
}

const amounts = section({
  /** Such as `250m`. */
  cpu: setting<string, string | number>(cpu).optional(),
  /** Such as `256Mi`. */
  memory: setting(memory).optional(),
});

const containerShape = {
  /** Laid over the container's own, amount by amount. */
  resources: section({
    /** What the scheduler keeps free for the container. */
    requests: amounts.optional(),
    /** What the container may use at most. */
    limits: amounts.optional(),
  }).optional(),
  /** More environment variables, each a plain value or the key of a Secret. */
  env: setting<Record<string, string | SecretKey>, Readonly<Record<string, Scalars[string] | SecretKey>>>(
    mapOf(variableName, variableValue),
  ).optional(),
};

const containerSchema = section(containerShape);

const agentSchema = section({
  ...containerShape,
  /** `resources` and `env` above are for the pod's first container. These are for the others, by name. */
  containers: named(containerSchema, "{NAME: {env: {GOMEMLIMIT: 100MiB}}}").optional(),
  /** Added to the agent's own. */
  tolerations: tolerations.optional(),
  /** A PriorityClass that exists. Default: the agent's own. */
  priorityClassName: setting(objectName("a PriorityClass's name", "system-node-critical")).optional(),
  /** More labels for its pods. */
  labels: setting<Record<string, string>, Scalars>(
    mapOf(metadataKey, (value) => scalar(value) && labelValue(scalar(value))),
  ).optional(),
  /** More annotations for its pods. */
  annotations: setting<Record<string, string>, Scalars>(mapOf(metadataKey, scalar)).optional(),
  /** `true`, or a port: the agent serves Prometheus metrics on its node's addresses, with no login. Default: `false`. */
  metrics: setting(switchOrPort).optional(),
});

export const agentsSchema = named(agentSchema, "{kube-proxy: {metrics: true}}");

export type AgentsArgs = z.input<typeof agentsSchema>;
export type PodSettings = z.output<typeof agentSchema>;
export type ContainerSettings = z.output<typeof containerSchema>;
