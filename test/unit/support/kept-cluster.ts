import type { ServerResponse } from "node:http";
import { dirname } from "node:path/posix";
import { onTestFinished, vi } from "vitest";
import { patched } from "../../../cluster/json";
import { listOf, type Seen, serveApi } from "./api-server";

const isCollection = (path: string) => path.replace(/^\/(api|apis\/[^/]+)\/[^/]+/, "").split("/").length % 2 === 0;

/**
 * An API server that keeps objects by their paths, which is enough for a step to take the lock and do its work.
 * `intercept` may answer first. Watches are silent, except that those on the `watched` collections report each write.
 */
export async function keptCluster(
  initial: Record<string, object>,
  intercept?: (request: Seen, response: ServerResponse) => unknown,
  watched: string[] = [],
) {
  const objects = new Map<string, any>(Object.entries(initial));
  const watches = new Map<ServerResponse, string>();
  function announce(watch: ServerResponse, path: string) {
    if (watches.get(watch) !== dirname(path) || watch.destroyed) return;
    watch.write(`${JSON.stringify({ type: "MODIFIED", object: objects.get(path) })}\n`);
  }
  function keep(path: string, object: object) {
    objects.set(path, object);
    for (const watch of watches.keys()) announce(watch, path);
    return object;
  }
  const served = await serveApi((request, response) => {
    const { method, path, query, body } = request;
    if (query.watch && watched.includes(path)) {
      watches.set(response, path);
      // A write may have come between the client's list and its watch.
      for (const each of objects.keys()) announce(response, each);
    }
    const answer = query.watch ? response : intercept?.(request, response);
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
