import { onTestFinished, vi } from "vitest";
import { patched } from "../../../cluster/json";
import { listOf, type Seen, serveApi } from "./api-server";

const isCollection = (path: string) => path.replace(/^\/(api|apis\/[^/]+)\/[^/]+/, "").split("/").length % 2 === 0;

/**
 * An API server that keeps objects by their paths, which is enough for a step to take the lock and do its work.
 * `intercept` may answer first.
 */
export async function keptCluster(initial: Record<string, object>, intercept?: (request: Seen) => unknown) {
  const objects = new Map<string, any>(Object.entries(initial));
  const keep = (path: string, object: object) => objects.set(path, object).get(path);
  const served = await serveApi((request, response) => {
    const { method, path, query, body } = request;
    const answer = query.watch ? response : intercept?.(request);
    if (answer) return answer;
    if (method === "DELETE") return objects.delete(path) ? {} : 404;
    if (method === "POST") {
      const own = `${path}/${body.metadata.name}`;
      return objects.has(own) ? 409 : keep(own, body);
    }
    if (isCollection(path)) return listOf([...objects].flatMap(([at, it]) => (at.startsWith(`${path}/`) ? it : [])));
    if (method === "GET") return objects.get(path);
    if (method === "PUT" || query.force) return keep(path, body);
    return objects.has(path) ? keep(path, patched(objects.get(path), body)) : 404;
  });
  // Test files share their modules, so a spy would outlive its file.
  onTestFinished(() => void vi.restoreAllMocks());
  return { ...served, objects };
}
