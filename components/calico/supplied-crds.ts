// Reads the CRDs that `weft:network.crds` supplies, from a file or a URL.
import { createReadStream } from "node:fs";
import type { V1CustomResourceDefinition } from "@kubernetes/client-node";
import { parseAllDocuments } from "yaml";
import { expandHome } from "../../cluster/api/kubeconfig";
import { Failure, messageOf } from "../../cluster/failure";
import { valueAt } from "../../cluster/json";
import { kibibytes } from "../../cluster/wording";
import { limits } from "../core/config/limits";
import { calicoGroup, policyGroup } from "./crds";

const downloadMs = 30_000;

async function open(source: string): Promise<AsyncIterable<Uint8Array> | []> {
  if (!/^https?:\/\//i.test(source)) return createReadStream(expandHome(source));
  const response = await fetch(source, { signal: AbortSignal.timeout(downloadMs) });
  if (!response.ok) throw new Error(`the server answers ${response.status}`);
  return response.body ?? [];
}

async function read(source: string): Promise<string> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of await open(source)) {
    bytes += chunk.length;
    if (bytes > limits.manifestBytes) throw new Error(`it is larger than ${kibibytes(limits.manifestBytes)}`);
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

function isCalicoCrd(document: unknown): document is V1CustomResourceDefinition {
  const at = (...path: string[]): unknown => valueAt(document, path);
  return (
    at("apiVersion") === "apiextensions.k8s.io/v1" &&
    [calicoGroup, policyGroup].some((group) => at("spec", "group") === group) &&
    typeof at("metadata", "name") === "string" &&
    typeof at("spec", "names", "kind") === "string" &&
    Array.isArray(at("spec", "versions"))
  );
}

/** Other objects are ignored, so a whole manifest will do. */
export async function readSuppliedCrds(source: string): Promise<V1CustomResourceDefinition[] | Failure> {
  try {
    const documents = parseAllDocuments(await read(source), { version: "1.1" }).flatMap((document): unknown => {
      const [error] = document.errors;
      if (error) throw new Error(error.message.split("\n")[0]?.replace(/:$/, ""));
      const value: unknown = document.toJS();
      return valueAt(value, ["items"]) ?? value;
    });
    const byName = new Map(documents.filter(isCalicoCrd).map((crd) => [crd.metadata?.name, crd]));
    return byName.size > 0
      ? [...byName.values()]
      : new Failure(`It has no CRD of ${calicoGroup} in apiextensions.k8s.io/v1.`);
  } catch (error) {
    return new Failure(`It cannot be read: ${messageOf((error instanceof Error && error.cause) || error)}.`);
  }
}
