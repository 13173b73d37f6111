// How nodes reach the etcd in which a plugin keeps its data.
import { annotations, hostStore } from "../names";
import type { NodeFacts } from "./nodes";

/** Paths on a node, in which `{node}` stands for the node's name. */
export interface EtcdFiles {
  readonly ca: string;
  readonly cert: string;
  readonly key: string;
}

export interface EtcdAccess {
  readonly endpoints: readonly string[];
  /** Unset for an etcd without TLS. */
  readonly files?: EtcdFiles | undefined;
}

/** The client certificate that Weft last gave a node. Nodes hold this format. */
export interface EtcdCertificate {
  /** Goes up when all nodes get new certificates. */
  readonly generation: number;
  /** A hash of the settings under which the certificate was issued. */
  readonly terms: string;
  readonly expires: string;
}

export const etcdFolder = `${hostStore}/etcd`;

/** Each generation has a folder of its own, so that a rollout which is rolled back finds the older files. */
export function issuedFiles(generation: number): EtcdFiles {
  const folder = `${etcdFolder}/${generation}`;
  return { ca: `${folder}/ca.crt`, cert: `${folder}/client.crt`, key: `${folder}/client.key` };
}

export function filesOn(node: string, { ca, cert, key }: EtcdFiles): EtcdFiles {
  const named = (path: string): string => path.replaceAll("{node}", () => node);
  return { ca: named(ca), cert: named(cert), key: named(key) };
}

/** A common name may have 64 characters. */
export function commonNameOf(node: string): string {
  return `weft-node-${node}`.slice(0, 64);
}

export function etcdCertificateOf(node: NodeFacts): EtcdCertificate | undefined {
  const json = node.annotations[annotations.etcdCertificate];
  return json === undefined ? undefined : (JSON.parse(json) as EtcdCertificate);
}
