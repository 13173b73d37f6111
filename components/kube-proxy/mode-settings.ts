// The settings that kube-proxy reads from another field in each mode, or whose default depends on the mode. They are
// carried over, so that a change of mode changes nothing else.
import { familyOf } from "../../cluster/cidr";
import { commandWordsOf, flagValue } from "../../cluster/command-line";
import { type Field, patchOf, valueAt } from "../../cluster/json";
import type { AdoptedProxy } from "../core/adoption/running-proxy";
import type { Flags } from "../core/config/flags";
import type { PlanContext } from "../core/plan/context";
import type { ProxyChoices } from "./adoption";
import { overlay, type ProxyConfig } from "./config-file";
import { knowsNftables } from "./versions";

interface ModeMove {
  /** The mode that the config was written for. */
  readonly from: string;
  readonly to: string;
  readonly image: string;
  readonly podCidrs: readonly string[];
}

const masqueradeSection = (mode: string): string => (mode === "nftables" ? mode : "iptables");
const ownSection = (mode: string): string => mode;

/** Each field's section in a mode, and the values that leave it at its default. kubeadm writes every field out. */
const modeFields: Readonly<Record<string, [sectionIn: (mode: string) => string, defaults: unknown[]]>> = {
  masqueradeAll: [masqueradeSection, [false]],
  masqueradeBit: [masqueradeSection, [14]],
  syncPeriod: [ownSection, ["0s", "30s"]],
  minSyncPeriod: [ownSection, ["0s"]],
};

/** Left unset, NodePorts answer on a node's primary address in nftables mode, and on all its addresses in the others. */
function nodePortAddresses({ from, to, image, podCidrs }: ModeMove): string[] | undefined {
  if (from === "nftables") return knowsNftables(image) ? ["primary"] : undefined;
  if (to !== "nftables") return undefined;
  const hasIpv6 = podCidrs.some((cidr) => familyOf(cidr) === 6);
  const hasIpv4 = !hasIpv6 || podCidrs.some((cidr) => familyOf(cidr) === 4);
  return [...(hasIpv4 ? ["0.0.0.0/0"] : []), ...(hasIpv6 ? ["::/0"] : [])];
}

/**
 * The fields that the new mode needs to behave as the earlier one. What the stack sets for the new mode always counts.
 * @param adopted The fields of an adopted config file.
 */
function carriedFields(move: ModeMove, adopted: ProxyConfig, stack: ProxyConfig): Field[] {
  if (move.from === move.to) return [];
  const whole = overlay(adopted, stack);
  const carried = Object.entries(modeFields).flatMap(([name, [sectionIn, defaults]]): Field[] => {
    const path = [sectionIn(move.to), name];
    const value = valueAt(whole, [sectionIn(move.from), name]);
    const isDefault = (given: unknown): boolean => [undefined, null, ...defaults].includes(given);
    return !isDefault(value) && isDefault(valueAt(whole, path)) && valueAt(stack, path) === undefined
      ? [{ path, value }]
      : [];
  });
  const hasAddresses = Array.isArray(whole.nodePortAddresses) && whole.nodePortAddresses.length > 0;
  const value = hasAddresses ? undefined : nodePortAddresses(move);
  return [...carried, ...(value ? [{ path: ["nodePortAddresses"], value }] : [])];
}

/** The same for a kube-proxy that has flags and no config file. In nftables mode it reads the flags for iptables. */
function carriedFlags(move: ModeMove, adopted: readonly string[], stack: Flags): Flags {
  if (move.from === move.to) return {};
  const given = (name: string): string | undefined => stack[name] ?? flagValue(adopted, name);
  const flagIn = (mode: string, name: string): string => `${mode === "ipvs" ? mode : "iptables"}-${name}`;
  const wanted = [
    ...["sync-period", "min-sync-period"].map(
      (name) => [flagIn(move.to, name), given(flagIn(move.from, name))] as const,
    ),
    ["nodeport-addresses", nodePortAddresses(move)?.join(",")] as const,
  ];
  return Object.fromEntries(
    wanted.flatMap(([name, value]) => (value && given(name) === undefined ? [[name, value]] : [])),
  );
}

export function adoptedFields(adopted: AdoptedProxy | undefined): ProxyConfig {
  return typeof adopted?.file === "object" ? adopted.file.fields : {};
}

/** Adds to the stack's choices what they need to mean in their mode what they meant in `firstMode`. */
export function withCarriedSettings(
  choices: ProxyChoices,
  firstMode: string,
  adopted: AdoptedProxy | undefined,
  { ranges }: PlanContext,
): ProxyChoices & { readonly carried: string[] } {
  const { mode, image, config, flags } = choices;
  const move = { from: firstMode, to: mode, image, podCidrs: ranges.pods.map(({ cidr }) => cidr) };
  if (adopted && !adopted.file) {
    const carried = carriedFlags(move, commandWordsOf(adopted.container), flags);
    const words = Object.entries(carried).map(([name, value]) => `--${name}=${value}`);
    return { ...choices, flags: { ...flags, ...carried }, carried: words };
  }
  const fields = carriedFields(move, adoptedFields(adopted), config);
  const words = fields.map(({ path, value }) => `${path.join(".")} ${String(value)}`);
  return { ...choices, config: overlay(config, patchOf(fields)), carried: words };
}
