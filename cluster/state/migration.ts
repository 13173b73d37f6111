// The record of a move from one plugin to another, and the side that each node is on. Clusters hold these formats.
import type { V1ConfigMap } from "@kubernetes/client-node";
import { annotations, labels } from "../names";
import type { Working } from "./journal";
import { isLinux, namesOf, type NodeFacts } from "./nodes";
import { RecordStore } from "./records";
import type { UninstallRecord } from "./uninstall-record";

/** One of the two plugins of a migration. */
export interface Side {
  readonly plugin: string;
  readonly ranges: readonly string[];
  readonly udpPorts: readonly number[];
  readonly enforcesPolicy: boolean;
}

export interface Sides {
  readonly from: Side;
  readonly to: Side;
}

/** What `weft:migration.nodes` came to when it last changed, so that a node which joins or leaves moves no other. */
export interface Goal {
  readonly setting: string;
  /** The nodes that belong on the new plugin. */
  readonly nodes: readonly string[];
  /** The nodes that had to move for that, in either direction. The waves count these. */
  readonly changing: readonly string[];
}

export interface MigrationRecord extends Sides {
  readonly goal: Goal;
  /** How to remove either plugin, since the stack that finishes has lost the old one's settings. */
  readonly removals: Readonly<Record<keyof Sides, UninstallRecord>>;
  /** The API paths of the collections that may hold Weft's exceptions from policies. */
  readonly policyKinds: readonly string[];
  /** Of the NetworkPolicies at the last run, if a change to them needs another. */
  readonly policyHash?: string | undefined;
  /** The side that is being removed. Once this is set there is no way back. */
  readonly removing?: keyof Sides | undefined;
}

export const migrationRecord = new RecordStore<MigrationRecord>("weft-migration", "migration.json");

/** What a finished migration leaves for its plugin. It has the plugin's label, so an uninstall deletes it. */
export interface Arrival {
  readonly ranges: readonly string[];
  /** The ports that the plugin before had, and that this one has therefore avoided. */
  readonly takenPorts: readonly number[];
}

export const arrivalRecords = new RecordStore<Arrival>("weft-arrival-", "arrival.json", labels.agent);

export function arrivalOf({ from, to }: Sides): Arrival {
  return { ranges: to.ranges, takenPorts: from.udpPorts };
}

/** The pod ranges that a migration has put in place of the control plane's. */
export function recordedRanges(configMaps: readonly V1ConfigMap[]): readonly string[] | undefined {
  const migration = migrationRecord.findIn(configMaps);
  if (migration?.removing === "from") return migration.to.ranges;
  return [...arrivalRecords.allIn(configMaps).values()][0]?.ranges;
}

/** A node's move that has begun and has not ended. */
export interface Moving {
  /** The paths that worked on the node before. */
  readonly working: Working;
  /** The nodes that those paths were tried with. */
  readonly peers: readonly string[];
}

export function movingOf(node: NodeFacts): Moving | undefined {
  const json = node.annotations[annotations.moving];
  return json === undefined ? undefined : (JSON.parse(json) as Moving);
}

/** A node has no label until the new plugin has been proven there, and is on the old one meanwhile. */
export function sideOf(node: NodeFacts, { to }: Sides): keyof Sides {
  return node.labels[labels.network] === to.plugin ? "to" : "from";
}

/** The nodes that may have pods on this side. One that is moving may have them on either. */
export function usersOf(side: keyof Sides, sides: Sides, nodes: readonly NodeFacts[]): string[] {
  return namesOf(nodes.filter((node) => isLinux(node) && (sideOf(node, sides) === side || movingOf(node))));
}

export function otherSide(side: keyof Sides): keyof Sides {
  return side === "to" ? "from" : "to";
}

export function isProven(node: NodeFacts): boolean {
  return labels.network in node.labels;
}
