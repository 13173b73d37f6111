import { on } from "../../lab/machine";
import { controlPlane, worker } from "../../lab/topology";
import { encrypted } from "../harness";

export const [w1, w2, w3] = [worker(1), worker(2), worker(3)];

export const endpoints = [`https://${controlPlane.address}:2379`];

/** Flannel on etcd, with certificates that are valid for ten days. */
export const onEtcd = {
  network: { plugin: "flannel", datastore: "etcd" },
  etcd: { endpoints, validDays: 10 },
  rollout: { waves: "100%", maxUnavailable: 2 },
};

/** The current stack. A test that leaves a change in place writes it here. */
export const stack: Record<string, any> = { ...onEtcd };

export const readEtcdCa = (kind: "crt" | "key") => on(controlPlane, `cat /etc/kubernetes/pki/etcd/ca.${kind}`);

/** The `etcd` section with etcd's CA in the config. */
export async function withCaInConfig() {
  return { endpoints, caCert: await readEtcdCa("crt"), caKey: await encrypted(await readEtcdCa("key")) };
}
