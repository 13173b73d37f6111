import type { PlanContext } from "./context";
import { settingPath } from "../config/diagnostics";
import type { Settings } from "./agent";
import type { Etcd } from "./etcd";

export const immutableDatastore = {
  datastore: { path: settingPath("network", "datastore"), because: "nodes on one do not see the nodes on the other" },
};

/** The etcd that a plugin with this `datastore` setting uses. */
export function chosenEtcd(datastore: "kubernetes" | "etcd", { etcd, diagnostics }: PlanContext): Etcd | undefined {
  if (datastore === "etcd" && !etcd) {
    diagnostics.refuse({
      path: settingPath("network", "datastore"),
      value: datastore,
      reason: "Nothing says where etcd is.",
      remedy: "Set weft:etcd.endpoints. In a program of your own, use ClusterNetwork and its `etcd`.",
    });
  }
  return datastore === "etcd" ? etcd : undefined;
}

export function datastoreSettings(etcd: Etcd | undefined): Settings {
  return {
    ...(etcd && { datastore: "etcd", etcdEndpoints: etcd.endpoints.join(" and ") }),
    ...(etcd?.files && { etcdCertificate: etcd.generation ? `generation ${etcd.generation}` : etcd.files.cert }),
  };
}
