// The steps that request and install the nodes' client certificates for etcd, which are signed in between.
import { X509Certificate } from "node:crypto";
import { join } from "node:path";
import type { V1EnvVar, V1Secret } from "@kubernetes/client-node";
import type { StepContext } from "../api/client";
import { paths } from "../api/paths";
import { annotations, labels, managedByWeft, systemNamespace } from "../names";
import { probeBatchSize } from "../nodes/each-node";
import { type JobContext, prepareNodes, withJobs, type JobOptions } from "../nodes/node-work";
import { commonNameOf, type EtcdCertificate, etcdFolder } from "../state/etcd";
import { hostScript } from "../state/job";
import { listOf } from "../wording";

interface CertificateRequests extends JobOptions {
  readonly nodes: readonly string[];
}

export interface Issued {
  readonly node: string;
  readonly cert: string;
  /** Unset if the node made its own key. */
  readonly key?: string;
}

export interface CertificateDelivery extends JobOptions, Omit<EtcdCertificate, "expires"> {
  readonly ca: string;
  readonly issued: readonly Issued[];
}

const batching = { topic: "etcd", batchSize: probeBatchSize };
const script = join(__dirname, "../nodes/etcd-certificate.sh");

/** Prints `request NODE COMMON_NAME BASE64` for each node. The provider hangs on a long line, so it is not JSON. */
export function requestCertificates(outer: StepContext, input: CertificateRequests): Promise<void> {
  const entries = input.nodes.map((node) => ({ node }));
  return withJobs(outer, input, (jobContext) =>
    prepareNodes(jobContext, entries, batching, async ({ node }) => {
      const containers = [hostScript(input.image, script, ["request", etcdFolder, commonNameOf(node)])];
      const request = await jobContext.jobs.run(node, { purpose: "make a key for etcd", containers });
      outer.report(`request ${node} ${commonNameOf(node)} ${btoa(request)}`);
    }),
  );
}

/** A key goes through a Secret, because whoever may read pods can read their variables. */
async function keyVariable({ context: { api } }: JobContext, { key }: Issued): Promise<V1EnvVar[]> {
  if (key === undefined) return [];
  const { metadata } = await api.create<V1Secret>(paths.secrets(systemNamespace), {
    metadata: { generateName: "weft-etcd-key-", labels: { ...managedByWeft, [labels.etcdKey]: "true" } },
    stringData: { key },
  });
  return [{ name: "KEY", valueFrom: { secretKeyRef: { name: metadata?.name, key: "key" } } }];
}

export function deliverCertificates(outer: StepContext, input: CertificateDelivery): Promise<void> {
  const { image, generation, terms, ca, issued } = input;
  return withJobs(outer, input, async (jobContext) => {
    const deliver = async (entry: Issued): Promise<void> => {
      const container = hostScript(image, script, ["install", etcdFolder, String(generation)], {
        variables: { CA: ca, CERT: entry.cert },
      });
      container.env?.push(...(await keyVariable(jobContext, entry)));
      await jobContext.jobs.run(entry.node, { purpose: "install its certificate for etcd", containers: [container] });
      const expires = new Date(new X509Certificate(entry.cert).validTo).toISOString();
      const record: EtcdCertificate = { generation, terms, expires };
      await jobContext.nodes.patchMetadata(entry.node, {
        annotations: { [annotations.etcdCertificate]: JSON.stringify(record) },
      });
    };
    try {
      await prepareNodes(jobContext, issued, batching, deliver);
    } finally {
      await outer.api.delete(paths.secrets(systemNamespace), { labelSelector: labels.etcdKey });
    }
    outer.report(`installed on ${listOf(issued.map(({ node }) => node))}`);
  });
}
