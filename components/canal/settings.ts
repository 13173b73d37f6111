import type { z } from "zod";
import { coreShape } from "../calico/settings";
import { section } from "../core/config/section";
import { absolutePath, integer, Invalid, list, setting } from "../core/config/values";
import { backendShape, supportedVersion } from "../flannel/settings";

export const defaultCertDir = "/etc/canal/certs";

function folder(value: unknown): string {
  if (/^(\/[\w-][\w.-]*){2,}$/.test(absolutePath(value))) return absolutePath(value);
  throw new Invalid("That is not a folder of its own.", `Write it like ${defaultCertDir}.`);
}

/** Flannel's network with Calico's policy. See docs/plugins/calico.md#canal. */
export const canalShape = {
  ...coreShape,
  /** Flannel's, `v0.14.0` or later. Default: what runs; at first, `v0.28.4`. */
  flannelVersion: setting(supportedVersion).optional(),
  ...backendShape,
  /** On etcd: the prefix length of a node's subnet, for each pod range. Default: `weft:cluster.nodePrefix`. */
  subnetLength: setting<number[], number | readonly number[]>(list(integer(1, 126))).optional(),
  /** On etcd: where each node keeps Canal's copy of its certificate. Default: `/etc/canal/certs`. */
  certDir: setting(folder).optional(),
};

export const canalSchema = section(canalShape);

export type CanalSettings = z.output<typeof canalSchema>;
