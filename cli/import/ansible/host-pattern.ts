import { Failure } from "../../../cluster/failure";
import { Entry } from "../files/entry";
import { type Inventory, maxHosts } from "./inventory";

const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
const maxPatternLength = 300;

function steps(from: number, to: number, stride: number, where: string): number[] {
  const length = Math.floor((to - from) / stride) + 1;
  if (length < 1) throw new Failure(`${where}: This range of hosts ends before it starts.`);
  // One more than fits is enough for a refusal.
  return Array.from({ length: Math.min(length, maxHosts + 1) }, (_, index) => from + index * stride);
}

function rangeOf(range: string, where: string): string[] {
  const [, first = "", last = "", stride = "1"] = /^(\d*|[a-z]):(\d+|[a-z])(?::([1-9]\d*))?$/i.exec(range) ?? [];
  if (/^[a-z]{2}$/i.test(first + last)) {
    const indexes = steps(letters.indexOf(first), letters.indexOf(last), Number(stride), where);
    return indexes.map((index) => letters.charAt(index));
  }
  const width = /^0\d/.test(first) ? first.length : 0;
  if (!/^\d+$/.test(first + last) || (width > 0 && last.length !== width)) {
    throw new Failure(`${where}: That is not a range of hosts. Write it like w[1:9], w[01:20:2] or w[a:f].`);
  }
  return steps(Number(first), Number(last), Number(stride), where).map((each) => String(each).padStart(width, "0"));
}

function expand(pattern: string, where: string): string[] {
  return pattern.split(/\[([^\]]*)\]/).reduce(
    (names, part, index) => {
      const endings = index % 2 === 1 ? rangeOf(part, where) : [part];
      if (names.length * endings.length > maxHosts) {
        throw new Failure(`${where}: This range has over ${maxHosts} hosts. Check its bounds.`);
      }
      return names.flatMap((name) => endings.map((ending) => name + ending));
    },
    [""],
  );
}

/** Adds the hosts of a pattern such as `w[01:20].example.com:2222`. */
export function addHosts(inventory: Inventory, group: string, pattern: Entry, variables: readonly Entry[]): void {
  const { key, file, line, where } = pattern;
  if (key.length > maxPatternLength || /^$|:$/.test(key)) throw new Failure(`${where}: That is not a host's name.`);
  const [, name = key, number] =
    /^\[([^[\]]*:[^[\]]*:[^[\]]*|[\w.-]+)\]:(\d+)$/.exec(key) ?? /^((?:[^:[\]]|\[[^\]]*\])+):(\d+)$/.exec(key) ?? [];
  const port = number === undefined ? undefined : new Entry(Number(number), file, line, "ansible_port");
  for (const host of expand(name, where)) inventory.addHost(host, group, where, variables, port);
}
