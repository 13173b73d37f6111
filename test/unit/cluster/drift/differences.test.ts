import { expect, test } from "vitest";
import { corrections, describeDifferences, differences } from "../../../../cluster/drift/differences";
import { patched, patchOf } from "../../../../cluster/json";

const rule = (resource: string) => ({ apiGroups: [""], resources: [resource], verbs: ["get"] });
const role = { metadata: { labels: { own: "a" } }, rules: [rule("nodes"), rule("pods")] };
const workload = {
  spec: {
    template: {
      spec: { hostNetwork: false, containers: [{ name: "a", image: "a:1", env: [{ name: "X", value: "" }] }] },
    },
  },
};
const withLists = (hostNetwork: boolean) => ({
  spec: {
    template: {
      spec: {
        hostNetwork,
        initContainers: [{ name: "i" }, { name: "j" }],
        containers: [
          {
            name: "a",
            command: ["sh", "-c"],
            args: ["-v", "1", "-v", "2"],
            env: [
              { name: "X", value: "1" },
              { name: "Y", value: "$(X)" },
            ],
            ports: [{ containerPort: 53 }, { containerPort: 80 }],
            volumeMounts: [
              { name: "v", mountPath: "/a" },
              { name: "v", mountPath: "/b" },
            ],
          },
        ],
        tolerations: [{ key: "a" }, { key: "b" }],
        volumes: [{ name: "v" }, { name: "w" }],
      },
    },
  },
});
const [onHost, onPodNetwork] = [withLists(true), withLists(false)];
const file = { data: { "a.conf": "one: 1\npsk: hunter2\nthree: 3\n" } };

function changed<T>(object: T, change: (copy: any) => unknown): T {
  const copy = structuredClone(object);
  change(copy);
  return copy;
}

const pod = (copy: any) => copy.spec.template.spec;
const container = (copy: any) => pod(copy).containers[0];
const inContainer = "spec.template.spec.containers[a]";

test.each<[object, (copy: any) => unknown, string]>([
  [
    role,
    (it) => it.rules.push(rule("secrets")),
    'rules[2]: wanted nothing, found {"apiGroups":[""],"resources":["secrets"],"verbs":["get"]}',
  ],
  [
    role,
    (it) => it.rules.shift(),
    'rules[0]: wanted {"apiGroups":[""],"resources":["nodes"],"verbs":["get"]}, found nothing',
  ],
  [role, (it) => it.rules[1].verbs.push("*"), 'rules[1].verbs[1]: wanted nothing, found "*"'],
  [role, (it) => (it.metadata.labels.own = "b"), 'metadata.labels.own: wanted "a", found "b"'],
  [
    role,
    (it) => (it.metadata.labels["rbac.authorization.k8s.io/aggregate-to-view"] = "true"),
    'metadata.labels.rbac.authorization.k8s.io/aggregate-to-view: wanted nothing, found "true"',
  ],
  [{}, (it) => (it.automountServiceAccountToken = false), "automountServiceAccountToken: wanted nothing, found false"],
  [workload, (it) => (pod(it).hostPID = true), "spec.template.spec.hostPID: wanted nothing, found true"],
  [workload, (it) => (pod(it).dnsPolicy = "None"), 'spec.template.spec.dnsPolicy: wanted nothing, found "None"'],
  [
    workload,
    (it) => (pod(it).containers[0].image = "a:2"),
    'spec.template.spec.containers[a].image: wanted "a:1", found "a:2"',
  ],
  [
    workload,
    (it) => pod(it).containers[0].env.push({ name: "TOKEN", value: "x" }),
    "spec.template.spec.containers[a].env[TOKEN]: wanted nothing, found [secret]",
  ],
  [
    file,
    (it) => (it.data["a.conf"] = `${file.data["a.conf"]}four: 4\n`),
    'data.a.conf, line 4: wanted "", found "four: 4"',
  ],
  [
    file,
    (it) => (it.data["a.conf"] = it.data["a.conf"].replace("hunter2", "x")),
    "data.a.conf, line 2: wanted [secret], found [secret]",
  ],
  [
    workload,
    (it) => pod(it).containers.push({ name: "b", args: ["--password=x"] }),
    "spec.template.spec.containers[b]: wanted nothing, found [secret]",
  ],
  [file, (it) => (it.data.b = "https://a:b@c"), 'data.b: wanted nothing, found "https://[secret]@c"'],
  [file, (it) => (it.data.b = "1"), 'data.b: wanted nothing, found "1"'],
  [
    onPodNetwork,
    (it) => (container(it).ports[0].hostPort = 53),
    `${inContainer}.ports[0].hostPort: wanted nothing, found 53`,
  ],
  [
    onHost,
    (it) => (container(it).ports[0].hostPort = 54),
    `${inContainer}.ports[0].hostPort: wanted nothing, found 54`,
  ],
  [onHost, (it) => container(it).command.reverse(), `${inContainer}.command: wanted ["sh","-c"], found ["-c","sh"]`],
  [
    onHost,
    (it) => (container(it).args = ["-v", "2", "-v", "1"]),
    `${inContainer}.args: wanted ["-v","1","-v","2"], found ["-v","2","-v","1"]`,
  ],
  [onHost, (it) => container(it).env.reverse(), `${inContainer}.env: wanted ["X","Y"], found ["Y","X"]`],
  [
    onHost,
    (it) => pod(it).initContainers.reverse(),
    'spec.template.spec.initContainers: wanted ["i","j"], found ["j","i"]',
  ],
])("%#: a change is named, and its correction undoes it", (wanted, change, message) => {
  const found = changed(wanted, change);
  expect(describeDifferences(differences(wanted, found))).toBe(message);
  expect(differences(wanted, patched(found, patchOf(corrections(wanted, differences(wanted, found)))))).toEqual([]);
});

test.each<[string, object, (copy: any) => unknown]>([
  ["another order of rules", role, (it) => it.rules.reverse()],
  [
    "another order of ports, mounts, tolerations and volumes",
    onHost,
    (it) =>
      [container(it).ports, container(it).volumeMounts, pod(it).tolerations, pod(it).volumes].map((list) =>
        list.reverse(),
      ),
  ],
  ["the default host port on the host network", onHost, (it) => (container(it).ports[0].hostPort = 53)],
  [
    "what a webhook puts first in an ordered list",
    onHost,
    (it) => {
      it.metadata = { managedFields: [{ manager: "weft", fieldsV1: { "f:spec": {} } }] };
      pod(it).initContainers.unshift({ name: "injected" });
      container(it).args.unshift("-v", "2");
    },
  ],
  [
    "others' labels and annotations",
    role,
    (it) => (it.metadata = { labels: { own: "a", team: "b" }, annotations: { a: "b" } }),
  ],
  [
    "a status, and an account's Secrets",
    {},
    (it) => Object.assign(it, { status: { a: 1 }, secrets: [{ name: "a" }], imagePullSecrets: [{ name: "b" }] }),
  ],
  [
    "empty values that the server leaves out",
    workload,
    (it) => delete pod(it).hostNetwork && delete pod(it).containers[0].env[0].value,
  ],
  [
    "the server's defaults",
    workload,
    (it) => {
      it.spec.strategy = { type: "RollingUpdate", rollingUpdate: { maxSurge: "25%", maxUnavailable: "25%" } };
      it.spec.template.metadata = { creationTimestamp: null };
      Object.assign(pod(it), { dnsPolicy: "ClusterFirst", securityContext: {}, serviceAccount: "a" });
      Object.assign(pod(it).containers[0], { resources: {}, terminationMessagePolicy: "File" });
    },
  ],
  [
    "a newer server's default, where only Weft has written",
    workload,
    (it) => {
      it.metadata = { managedFields: [{ manager: "weft", fieldsV1: { "f:spec": {} } }] };
      pod(it).novelty = "On";
    },
  ],
])("%s is no difference", (_, wanted, change) => expect(differences(wanted, changed(wanted, change))).toEqual([]));
