// Inventories in YAML, and the JSON of `ansible-inventory --list`.
import { Failure } from "../../../cluster/failure";
import { isMap } from "../../../cluster/json";
import { Entry } from "../files/entry";
import { addHosts } from "./host-pattern";
import { type Group, Inventory } from "./inventory";

const sections = ["hosts", "children", "vars"];

function keysOf(entry: Entry): Entry[] {
  if (entry.value === undefined || entry.value === null || isMap(entry.value)) return entry.parts();
  throw new Failure(`${entry.where}: ${entry.key} must be a map, with a colon after each name in it.`);
}

/** One name may stand alone. */
function membersOf(section: Entry): Entry[] {
  const { value, file, line } = section;
  return typeof value === "string" ? [new Entry(null, file, line, value)] : keysOf(section);
}

function declare(inventory: Inventory, entry: Entry): Group {
  const group = inventory.group(entry.key, entry.where);
  group.declared = true;
  for (const variable of keysOf(entry.at("vars"))) inventory.setGroupVariable(group, variable);
  return group;
}

function readGroup(inventory: Inventory, entry: Entry): Group {
  const group = declare(inventory, entry);
  for (const section of keysOf(entry)) {
    if (!sections.includes(section.key)) {
      // Ansible skips it with a warning, and with it the hosts of a line that is indented wrongly.
      throw new Failure(`${section.where}: Group ${group.name} takes only hosts, children and vars. Check the indent.`);
    }
    for (const member of section.key === "vars" ? [] : membersOf(section)) {
      if (section.key === "hosts") addHosts(inventory, group.name, member, keysOf(member));
      else readGroup(inventory, member).parents.add(group.name);
    }
  }
  return group;
}

export function isYamlInventory(document: Entry): boolean {
  const isGroup = (entry: Entry): boolean => sections.some((section) => entry.at(section).value !== undefined);
  return isMap(document.value) && document.parts().some(isGroup);
}

/** `ansible-inventory --list --yaml` puts every group under `all`, and no host. A person's file may look the same. */
export function mayBeYamlListing(document: Entry): boolean {
  return document.parts().every(({ key }) => key === "all") && document.at("all", "hosts").value === undefined;
}

export function readYamlInventory(document: Entry): Inventory {
  const inventory = new Inventory();
  for (const group of document.parts()) readGroup(inventory, group);
  return inventory;
}

export function isListing(document: Entry): boolean {
  return isMap(document.at("_meta").value);
}

function namesOf(list: Entry): string[] {
  const { value = [] } = list;
  if (Array.isArray(value) && value.every((name) => typeof name === "string")) return value;
  throw new Failure(`${list.where}: ${list.key} must be a list of names.`);
}

/** With or without `--export`. */
export function readListing(document: Entry): Inventory {
  const inventory = new Inventory();
  for (const entry of document.parts().filter(({ key }) => key !== "_meta")) {
    const { name } = declare(inventory, entry);
    const hosts = Array.isArray(entry.value) ? entry : entry.at("hosts");
    for (const host of namesOf(hosts)) inventory.addHost(host, name, hosts.where);
    for (const child of namesOf(entry.at("children"))) {
      // An empty group has no entry of its own.
      declare(inventory, new Entry(null, entry.file, entry.line, child)).parents.add(name);
    }
  }
  for (const host of keysOf(document.at("_meta", "hostvars"))) {
    for (const variable of keysOf(host)) inventory.hosts.get(host.key)?.fromVarsFiles.set(variable.key, variable);
  }
  return inventory;
}
