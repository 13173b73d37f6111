import { controlPlane, worker } from "../../lab/topology";

export const [w1, w2, w3] = [worker(1), worker(2), worker(3)];

export const endpoints = [`https://${controlPlane.address}:2379`];

/** The sections that the scenarios change as they go. */
export const stack: Record<string, any> = {
  network: { plugin: "flannel", datastore: "etcd" },
  etcd: { endpoints, validDays: 10 },
  rollout: { waves: "100%", maxUnavailable: 2 },
};
