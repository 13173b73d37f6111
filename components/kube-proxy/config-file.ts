import { isMap } from "../config/section";

/** Fields of a KubeProxyConfiguration. */
export type ProxyConfig = Readonly<Record<string, unknown>>;

/** Maps merge key by key; anything else, a list too, is replaced. */
export function overlay(base: ProxyConfig, changes: ProxyConfig): ProxyConfig {
  const merged = Object.entries(changes).map(([key, value]) => {
    const old = base[key];
    return [key, isMap(value) && isMap(old) ? overlay(old, value) : value] as const;
  });
  return { ...base, ...Object.fromEntries(merged) };
}

/** The fields that hold text even when it looks like a number. */
const textFields = /(Period|Timeout|Frequency|Override|Range)$/;

/** Reads numbers and booleans that arrive as text, which kube-proxy would refuse. */
export function withTypedValues(config: ProxyConfig): ProxyConfig {
  const typed = (key: string, value: unknown): unknown => {
    if (isMap(value)) return withTypedValues(value);
    if (textFields.test(key)) return typeof value === "number" ? String(value) : value;
    return typeof value === "string" && /^\s*(true|false|0|[1-9]\d*)\s*$/i.test(value)
      ? JSON.parse(value.toLowerCase())
      : value;
  };
  return Object.fromEntries(Object.entries(config).map(([key, value]) => [key, typed(key, value)]));
}
