// Hosts, groups and variables, with Ansible's rules for which variable wins.
import { Failure } from "../../../cluster/failure";
import type { Entry } from "../files/entry";

export type Variables = Map<string, Entry>;

interface Member {
  readonly name: string;
  /** The file and line that first name the host or group. */
  readonly where: string;
  /** The groups that list this member. */
  readonly parents: Set<string>;
  /** Variables from the inventory file itself. */
  readonly inline: Variables;
  readonly fromVarsFiles: Variables;
}

export type Host = Member;

export interface Group extends Member {
  priority?: number;
  /** Unset while only a `:vars` or `:children` section has named it. */
  declared?: boolean;
}

const limits = { hosts: 10_000, groups: 2000, mentions: 200_000 };

export const maxHosts = limits.hosts;

function member(members: Map<string, Member>, kind: "hosts" | "groups", name: string, where: string): Member {
  const found = members.get(name) ?? { name, where, parents: new Set(), inline: new Map(), fromVarsFiles: new Map() };
  if (members.set(name, found).size <= limits[kind]) return found;
  throw new Failure(`${where}: The inventory has over ${limits[kind]} ${kind}. Give one that lists only this cluster.`);
}

export class Inventory {
  readonly hosts = new Map<string, Host>();
  readonly groups = new Map<string, Group>();
  private mentions = 0;

  constructor() {
    for (const name of ["all", "ungrouped"]) this.group(name, "").declared = true;
  }

  group(name: string, where: string): Group {
    return member(this.groups, "groups", name, where);
  }

  /** A port beside the name counts only where the host is first named, as in Ansible. */
  addHost(name: string, group: string, where: string, variables: readonly Entry[] = [], port?: Entry): void {
    this.mentions += 1 + variables.length / 16;
    if (this.mentions > limits.mentions) throw new Failure(`${where}: The inventory lists its hosts too many times.`);
    const given = port && !this.hosts.has(name) ? [port, ...variables] : variables;
    const host = member(this.hosts, "hosts", name, where);
    host.parents.add(group);
    for (const variable of given) host.inline.set(variable.key, variable);
  }

  setGroupVariable(group: Group, variable: Entry): void {
    if (variable.key !== "ansible_group_priority") group.inline.set(variable.key, variable);
    else if (/^-?\d+$/.test(String(variable.value))) group.priority = Number(variable.value);
    else throw new Failure(`${variable.where}: ansible_group_priority must be a whole number.`);
  }

  /** Adds a later file of the same folder. */
  merge({ hosts, groups }: Inventory): void {
    const add = (to: Member, { parents, inline }: Member): void => {
      for (const parent of parents) to.parents.add(parent);
      for (const [name, variable] of inline) to.inline.set(name, variable);
    };
    for (const host of hosts.values()) add(member(this.hosts, "hosts", host.name, host.where), host);
    for (const group of groups.values()) {
      const own = this.group(group.name, group.where);
      add(own, group);
      own.priority = group.priority ?? own.priority;
      own.declared ??= group.declared;
    }
  }

  /** The host's groups and theirs in turn, without `all`. */
  groupsOf({ parents }: Host): Set<string> {
    const names = new Set(parents);
    for (const name of names) for (const parent of this.groups.get(name)?.parents ?? []) names.add(parent);
    names.delete("all");
    if (names.size > 1) names.delete("ungrouped");
    return names.size > 0 ? names : new Set(["ungrouped"]);
  }

  hostsIn(...groups: string[]): Host[] {
    return [...this.hosts.values()].filter((host) => groups.some((group) => this.groupsOf(host).has(group)));
  }

  /** The weakest first: those nearer to `all`, then by priority, then by name. */
  private rankedGroups(): Group[] {
    const depths = new Map<string, number | "pending">([["all", 0]]);
    const depthOf = (name: string): number => {
      const known = depths.get(name);
      if (typeof known === "number") return known;
      const { where, parents } = this.group(name, "");
      if (known) throw new Failure(`${where}: Group ${name} is among its own children.`);
      depths.set(name, "pending");
      const depth = 1 + Math.max(0, ...[...parents].map(depthOf));
      depths.set(name, depth);
      return depth;
    };
    return [...this.groups.values()].sort(
      (a, b) =>
        depthOf(a.name) - depthOf(b.name) || (a.priority ?? 1) - (b.priority ?? 1) || (a.name < b.name ? -1 : 1),
    );
  }

  /** For each host, the sets of variables that reach it, the strongest first. */
  layers(): Map<string, Variables[]> {
    const ranked = this.rankedGroups();
    const layersOf = (host: Host): Variables[] => {
      const names = this.groupsOf(host).add("all");
      const groups = ranked.filter(({ name }) => names.has(name));
      return [
        ...groups.map(({ inline }) => inline),
        ...groups.map(({ fromVarsFiles }) => fromVarsFiles),
        host.inline,
        host.fromVarsFiles,
      ]
        .filter(({ size }) => size > 0)
        .reverse();
    };
    return new Map([...this.hosts.values()].map((host) => [host.name, layersOf(host)]));
  }
}
