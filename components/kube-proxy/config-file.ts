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
