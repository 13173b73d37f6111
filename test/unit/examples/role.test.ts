import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { readLive } from "../../../cli/import/live";
import { readSnapshot } from "../../../cli/status/snapshot";
import { ClusterNetwork } from "../../../components";
import { withPluginConfigMaps } from "../../../components/core/plan/snapshot";
import { listOf, type Seen } from "../support/api-server";
import { examplePath, exampleStacks, roleObjects } from "../support/examples";
import { afterInstall, daemonSet, facts, plan } from "../support/facts";
import { Sandbox } from "../support/files";
import { keptCluster } from "../support/kept-cluster";
import { bareCluster, declared, liveNode } from "../support/program";

const [account, role, binding] = roleObjects;

interface Access {
  verb: string;
  group: string;
  resource: string;
  name?: string | undefined;
}

/** As the API server sees a request. Anyone who is logged in may ask for the version and for what a group serves. */
function accessOf({ method, path, query }: Seen): Access[] {
  const [, group = "", rest] = /^\/(?:api|apis\/([^/]+))\/[^/]+\/(.+)/.exec(path) ?? [];
  if (!rest) return [];
  const [resource, name, subresource] = rest.replace(/^namespaces\/[^/]+\//, "").split("/");
  const verb = method !== "GET" ? method : query.watch ? "watch" : name ? "get" : "list";
  return [{ verb, group, resource: subresource ? `${resource}/${subresource}` : resource!, name }];
}

/** What a refresh asks for a resource of this type. */
function refreshOf({ type }: { type: string }): Access[] {
  const [, group, kind] = /^kubernetes:(.+)\/\w+:(\w+)$/.exec(type) ?? [];
  return kind ? [{ verb: "get", group: group === "core" ? "" : group!, resource: `${kind.toLowerCase()}s` }] : [];
}

function denied(accesses: Access[]) {
  expect(accesses).not.toEqual([]);
  const allows = ({ verb, group, resource, name }: Access) =>
    role.rules.some(
      ({ verbs, apiGroups, resources, resourceNames }: any) =>
        verbs.includes(verb) &&
        apiGroups.includes(group) &&
        resources.includes(resource) &&
        (resourceNames?.includes(name) ?? true),
    );
  return [...new Set(accesses.filter((access) => !allows(access)).map(({ verb, resource }) => `${verb} ${resource}`))];
}

describe("the read-only role", () => {
  test("only gets and lists, and has no Secret, subresource or wildcard", () => {
    expect(new Set(role.rules.flatMap(({ verbs }: any) => verbs))).toEqual(new Set(["get", "list"]));
    const named = role.rules.flatMap(({ apiGroups, resources }: any) => [...apiGroups, ...resources]);
    expect(named.filter((name: string) => /secrets|[*/]/.test(name))).toEqual([]);
  });

  test("is bound to its account alone", () => {
    expect(binding.roleRef.name).toBe(role.metadata.name);
    expect(binding.subjects).toEqual([{ kind: "ServiceAccount", ...account.metadata }]);
  });

  const withTypha: [string, Record<string, any>] = ["Typha", { network: { plugin: "calico", typha: { replicas: 1 } } }];

  test.each([...exampleStacks, withTypha])("allows a preview with %s, and its refresh", async (name, args) => {
    const node = liveNode("cp1", { "node-role.kubernetes.io/control-plane": "" });
    const nodes = [{ ...node, status: { ...node.status, addresses: [{ type: "InternalIP", address: "192.0.2.1" }] } }];
    const { requests, ssh } = await bareCluster({ nodes });
    // This cluster has no plugin yet.
    const network = name === "external" ? { plugin: name } : args.network;
    const program = (opts: object) => new ClusterNetwork("weft", { ...args, network, ssh }, opts);
    const { all } = await declared(program, { preview: true });
    // Contiv's preview goes on without its Secret. A refresh does not, so the pipelines have a switch.
    const expected = name === "contiv" ? ["get secrets"] : [];
    expect(denied(requests.flatMap(accessOf))).toEqual(expected);
    expect(denied(all.flatMap(refreshOf))).toEqual(expected);
  });

  test("allows a preview to read the ConfigMaps of a plugin in another namespace", async () => {
    const { api, requests } = await keptCluster({});
    const plugin = daemonSet("cilium", "cilium", { envFrom: [{ configMapRef: { name: "a" } }] }, { hostNetwork: true });
    await withPluginConfigMaps(api, facts({ daemonSets: [plugin] }));
    expect(denied(requests.flatMap(accessOf))).toEqual([]);
  });

  test.each(["flannel", "calico", "canal"])("allows `weft status` and `weft import` where %s runs", async (plugin) => {
    const { daemonSets, configMaps } = afterInstall(plan({ network: { plugin } }));
    const answers: Record<string, object> = {
      "/version": { gitVersion: "v1.34.3" },
      "/api/v1/namespaces/kube-system": { metadata: { uid: "cluster-1" } },
      "/apis/apps/v1/daemonsets": listOf([...daemonSets]),
      "/api/v1/configmaps": listOf([...configMaps]),
    };
    const { api, requests } = await keptCluster({}, ({ path }) => answers[path]);
    expect((await readSnapshot(api)).pods.size).toBe(1);
    expect((await readLive(api)).claims).toContainEqual(expect.objectContaining({ value: plugin }));
    expect(denied(requests.flatMap(accessOf))).toEqual([]);
  });
});

describe("read-only-kubeconfig.sh", () => {
  function run(createToken: string, ...args: string[]) {
    const box = new Sandbox();
    box.program(
      "kubectl",
      `case "$*" in
        create*) ${createToken} ;;
        *current-context*) echo "ops's: #prod" ;;
        *.server*) echo 'https://[fd00::1]:6443' ;;
        *authority*) echo Q0E= ;;
      esac`,
    );
    return box.run([examplePath("pipelines/read-only-kubeconfig.sh"), ...args]);
  }

  test("keeps the context's name and its server, with a token of the shipped account", () => {
    const config = parse(run('echo "$*"', "24h").stdout);
    expect(config).toMatchObject({
      "current-context": "ops's: #prod",
      contexts: [{ name: "ops's: #prod" }],
      clusters: [{ cluster: { server: "https://[fd00::1]:6443", "certificate-authority-data": "Q0E=" } }],
    });
    const { name, namespace } = account.metadata;
    expect(config.users[0].user).toEqual({ token: `create token ${name} --namespace ${namespace} --duration 24h` });
  });

  test("prints nothing if it gets no token", () => {
    expect(run("exit 1")).toMatchObject({ status: 1, stdout: "" });
  });
});
