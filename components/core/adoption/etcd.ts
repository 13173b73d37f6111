// The etcd that an adopted plugin uses.
import type { EtcdFiles } from "../../../cluster/state/etcd";
import type { Json } from "../../../cluster/json";
import { settingPath } from "../config/diagnostics";
import { parseSettings } from "../config/section";
import { immutableDatastore } from "../plan/datastore";
import { etcdSchema } from "../config/etcd";
import type { Settings } from "../plan/agent";
import { Unadoptable } from "./reader";

export interface FoundEtcd {
  readonly endpoints: readonly string[];
  readonly prefix?: string | undefined;
  /** Where each node has the plugin's credentials. */
  readonly files: Partial<EtcdFiles>;
}

export function readEndpoints(written = ""): readonly string[] {
  const { settings } = { settings: undefined, ...parseSettings(etcdSchema, { endpoints: written.split(",") }) };
  // The endpoints are not quoted, since a URL may hold a password.
  if (!settings) throw new Unadoptable("it keeps its data in etcd, at endpoints that Weft cannot read");
  return settings.endpoints;
}

/** The stack's `weft:etcd` for this etcd. */
export function describeEtcd({ endpoints, prefix, files: { ca, cert, key } }: FoundEtcd): Json {
  return { endpoints, prefix, ...(ca && cert && key && { caCert: ca, clientCert: cert, clientKey: key }) };
}

/** These settings leave the credentials out: the adopted pods keep their own, and only Weft's steps use the stack's. */
export function etcdSettings(etcd: Pick<FoundEtcd, "endpoints"> | undefined): Settings {
  return etcd ? { datastore: "etcd", etcdEndpoints: etcd.endpoints.toSorted().join(" and ") } : {};
}

/** What no adopted plugin can change. */
export const immutableInTemplate = {
  ...immutableDatastore,
  etcdEndpoints: {
    path: settingPath("etcd", "endpoints"),
    because: "Weft does not rewrite them in an adopted template",
  },
  cniBinDir: { path: settingPath("network", "cniBinDir"), because: "Weft does not move an adopted plugin's programs" },
};
