// Amounts of CPU and memory, in the form in which the API server gives them back.
import { Invalid, text } from "./values";

const factors: Readonly<Record<string, number>> = {
  m: 1e-3,
  "": 1,
  k: 1e3,
  M: 1e6,
  G: 1e9,
  Ki: 2 ** 10,
  Mi: 2 ** 20,
  Gi: 2 ** 30,
};

/** In cores or bytes. NaN for a quantity with another suffix. */
export function amountOf(quantity: string): number {
  const [, digits, suffix = "?"] = /^(\d*\.?\d+) ?([a-zA-Z]*)$/.exec(quantity) ?? [];
  return Number(digits) * (factors[suffix] ?? NaN);
}

function written(value: unknown): string {
  return typeof value === "number" ? String(value) : text(value);
}

export function cpu(value: unknown): string {
  const thousandths = Math.round(amountOf(written(value)) * 1000);
  if (!/[\dm]$/.test(written(value)) || !(thousandths >= 1 && thousandths <= 64_000)) {
    throw new Invalid("That is not an amount of CPU from 1m to 64.", "Write it like 250m or 0.25.");
  }
  return thousandths % 1000 === 0 ? String(thousandths / 1000) : `${thousandths}m`;
}

export function memory(value: unknown): string {
  const bytes = Math.round(amountOf(written(value)));
  // Kubernetes reads 128 as bytes, and 128m as an eighth of one.
  if (!(bytes >= 4e6 && bytes < 1e12)) {
    throw new Invalid("That is not an amount of memory from 4M to 999G.", "Write it like 256Mi or 1Gi.");
  }
  const suffixes = written(value).endsWith("i") ? ["Gi", "Mi", "Ki"] : ["G", "M", "k"];
  const suffix = suffixes.find((each) => bytes % (factors[each] ?? 1) === 0) ?? "";
  return `${bytes / (factors[suffix] ?? 1)}${suffix}`;
}
