// Traffic that owes nothing to Weft's probe: ordinary pods, placed by the scheduler, and a Service that is new.
import { get, inLab, kubectl } from "../e2e/harness";
import { imageNames } from "../lab/build/images";

const labels = { campaign: "web" };
const own = "--selector campaign=web";

function webPod(node: string) {
  const command = ["sh", "-c", `echo ${node} >/tmp/index.html && exec httpd -f -h /tmp`];
  const spec = {
    nodeSelector: { "kubernetes.io/hostname": node },
    tolerations: [{ key: "node-role.kubernetes.io/control-plane", operator: "Exists" }],
    terminationGracePeriodSeconds: 0,
    containers: [{ name: "web", image: imageNames.busybox, command }],
  };
  return { apiVersion: "v1", kind: "Pod", metadata: { name: `web-${node}`, labels }, spec };
}

/** Takes HOST=NODE, and prints those where that node's pod did not answer in time. */
const client = (seconds: number) => `
  exec 2>/dev/null # The shell reports each attempt that times out.
  deadline=$(($(date +%s) + ${seconds}))
  for path; do
    until [ "$(timeout 2 wget -q -O - "http://\${path%=*}/")" = "\${path#*=}" ]; do
      [ "$(date +%s)" -lt $deadline ] || { echo "$path"; break; }
      sleep 0.05
    done
  done`;

/** From each node to each: by the pod's address, and through the Service by its name in DNS. */
export async function brokenPaths(nodes: string[], seconds: number): Promise<string[]> {
  const name = `web-${Date.now()}`;
  const spec = { selector: labels, ports: [{ port: 80 }] };
  const service = { apiVersion: "v1", kind: "Service", metadata: { name, labels }, spec };
  await kubectl("create --filename -", { apiVersion: "v1", kind: "List", items: [service, ...nodes.map(webPod)] });
  await kubectl(`wait pods ${own} --for condition=Ready --timeout 60s`);
  const paths: string[] = (await get(`pods ${own}`)).items.flatMap(({ spec, status }: any) =>
    [status.podIP, `${name}.default.svc.cluster.local`].map((host) => `${host}=${spec.nodeName}`),
  );
  const from = async (node: string) => {
    const { status, output } = await inLab([
      "kubectl",
      "exec",
      `web-${node}`,
      "--",
      "sh",
      "-c",
      client(seconds),
      "sh",
      ...paths,
    ]);
    return status === 0 && output === "" ? [] : [`from ${node}: ${output}`];
  };
  const broken = await Promise.all(nodes.map(from));
  await kubectl(`delete pods,services ${own} --wait=false`);
  return broken.flat();
}
