// An inventory's variables as settings of one cluster. What cannot be read is noted in the draft.
import { dirname, resolve } from "node:path";
import { coerce } from "semver";
import { Failure } from "../../../cluster/failure";
import type { Host, Inventory } from "../ansible/inventory";
import { DraftBuilder, type Found } from "../draft";
import { sourceOf } from "../files/entry";
import { isDamaged, notUtf8 } from "../files/text";
import { isTrue } from "../switched-off";
import { byDefault } from "./defaults";
import { rolesOf } from "./groups";
import { Scope, type Unknown } from "./scope";

export interface Machine {
  readonly name: string;
  readonly where: string;
  readonly groups: ReadonlySet<string>;
  readonly roles: readonly string[];
  readonly scope: Scope;
}

export const assumed = <T>(value: T): Found<T> => ({ value, source: byDefault });

function fingerprint(result: Found | Unknown | undefined): string {
  return result && "value" in result ? JSON.stringify(result.value).replaceAll('"', "") : (result?.reason ?? "");
}

export class InventoryReader {
  readonly draft = new DraftBuilder();
  /** Every host of the inventory. */
  readonly all: readonly Machine[];
  /** The hosts with a role. */
  readonly machines: readonly Machine[];
  /** The hosts that are Nodes. */
  readonly nodes: readonly Machine[];
  /** The variables that were read, so that the others can be reported. */
  readonly consulted = new Set<string>();

  constructor(inventory: Inventory, name: string, hasFolder: boolean) {
    const layers = inventory.layers();
    const folderOf = ({ where }: Host): string | undefined => (hasFolder ? resolve(dirname(where)) : undefined);
    const machine = (host: Host): Machine => ({
      ...host,
      groups: inventory.groupsOf(host),
      roles: rolesOf(inventory, host),
      scope: new Scope(host.name, layers.get(host.name) ?? [], folderOf(host)),
    });
    this.all = [...inventory.hosts.values()].map(machine);
    this.machines = this.all.filter(({ roles }) => roles.length > 0);
    this.nodes = this.machines.filter(({ roles }) => roles.some((role) => role !== "etcd"));
    const damaged = this.all.find((host) => isDamaged(host.name) && (host.roles[0] ?? host.groups.has("bastion")));
    if (damaged) throw new Failure(`${damaged.where}: This host's name ${notUtf8}. Save the file as UTF-8.`);
    if (this.nodes.length === 0) {
      throw new Failure(
        `${name} has no host in kube_control_plane or kube_node, nor in kube-master or kube-node. Give the inventory that Kubespray runs with.`,
      );
    }
  }

  isSet(name: string): boolean {
    return this.nodes.some(({ scope }) => scope.entry(name));
  }

  /** Where the inventory switches the variable off for all nodes, for the few whose default does not apply then. */
  switchedOff(name: string): string | undefined {
    this.consulted.add(name);
    const entries = this.nodes.map(({ scope }) => scope.written(name));
    return entries[0] && entries.every(Boolean) && !this.isSet(name) ? sourceOf(entries[0]) : undefined;
  }

  /** A host's own value of the first of these variables that it has. */
  of({ scope }: Machine, names: readonly string[], about?: string): Found | undefined {
    for (const name of names) this.consulted.add(name);
    return this.known(scope.evaluate(names.find((name) => scope.entry(name)) ?? names[0] ?? ""), about);
  }

  /**
   * The value that all nodes have of the first of these variables that is set.
   * @param about The setting or section that the variable decides.
   */
  clusterWide(about: string, ...names: string[]): Found | undefined {
    for (const name of names) this.consulted.add(name);
    const name = names.find((each) => this.isSet(each)) ?? names.at(-1) ?? "";
    const results = this.nodes.map(({ scope }) => scope.evaluate(name));
    const odd = results.findIndex((result) => fingerprint(result) !== fingerprint(results[0]));
    if (odd < 0) return this.known(results.find((result) => result?.source !== byDefault) ?? results[0], about);

    const sides = [0, odd].map(
      (index) => `${this.nodes[index]?.name ?? ""} from ${results[index]?.source ?? "nowhere"}`,
    );
    const where = [results[odd], results[0]].find((result) => result && result.source !== byDefault)?.source;
    const text = `Left out: a stack has one value for all nodes, and they differ: ${sides.join(", and ")}.`;
    this.draft.note("lost", where, text, about);
    return undefined;
  }

  isOn(about: string, ...names: string[]): boolean {
    return isTrue(this.clusterWide(about, ...names)?.value);
  }

  /** Claims a setting that is a variable under another name. */
  copy(path: string, ...names: string[]): void {
    this.draft.claim(path, this.clusterWide(path, ...names));
  }

  /** Copies each variable of the table to its key below the path. */
  copyAll(path: string, table: Readonly<Record<string, string>>): void {
    for (const [name, key] of Object.entries(table)) this.copy(`${path}.${key}`, name);
  }

  /** The minor version of Kubernetes, which tells roughly which Kubespray's defaults apply. Infinity if unknown. */
  get kubernetesMinor(): number {
    const version = this.nodes[0]?.scope.evaluate("kube_version");
    return (version && "value" in version ? coerce(String(version.value))?.minor : undefined) ?? Infinity;
  }

  private known(result: Found | Unknown | undefined, about: string | undefined): Found | undefined {
    if (!result || "value" in result) return result;
    this.draft.note("lost", result.source, `Not evaluated: ${result.reason}.`, about, "Put its value in the stack.");
    return undefined;
  }
}
