// What the scenarios with Contiv look at, and the etcd that they give it.
import { on } from "../../lab/machine";
import { controlPlane as cp1, controlPlaneNode, worker } from "../../lab/topology";
import { devSettings, get } from "../harness";

export const [cp2, w1] = [controlPlaneNode(2), worker(1)];
export { cp1 };

const pki = "/etc/kubernetes/pki/etcd";
const member = `https://${cp1.address}:12379`;
export const inSystem = "--namespace kube-system";

/** Starts a second etcd, because the cluster's own serves no v2 API. */
export const startEtcd = () =>
  on(
    cp1,
    `systemd-run --unit etcd-v2 --service-type notify etcd --data-dir /tmp/etcd-v2 --unsafe-no-fsync --enable-v2 \
      --listen-peer-urls http://127.0.0.1:12380 --listen-client-urls ${member},http://127.0.0.1:12378 \
      --advertise-client-urls ${member} --client-cert-auth \
      --trusted-ca-file ${pki}/ca.crt --cert-file ${pki}/server.crt --key-file ${pki}/server.key`,
  );

export const etcdKey = async (key: string, flags = "") =>
  JSON.parse(await on(cp1, `curl --silent ${flags} http://127.0.0.1:12378/v2/keys/${key}`)).node?.value;

/** Contiv's global settings in etcd, which are what the nodes read. */
export const storedGlobals = async () => JSON.parse(await etcdKey("contiv.io/master/config/global"));

export function contivStack(version: string, network: object = {}, sections: object = {}) {
  const controlPlanes = [cp1, cp2].map(({ name, address }) => [name, { address, roles: ["control-plane"] }]);
  return {
    network: { plugin: "contiv", version, ...network },
    // Contiv itself would use only the first, which is down.
    etcd: { endpoints: [`https://${cp1.address}:1`, member] },
    hosts: { ...Object.fromEntries(controlPlanes), w1: devSettings.hosts.w1 },
    kubeProxy: undefined,
    ...sections,
  };
}

export const netctl = (words: string) => on(cp1, `/opt/contiv/bin/netctl --netmaster http://127.0.0.1:9999 ${words}`);

export async function networks() {
  const listed: any[] = JSON.parse(await netctl("net ls --all --json"));
  return listed
    .map(({ key, nwType, encap, subnet, gateway }) => [key, nwType, encap, subnet, gateway].join(" "))
    .sort();
}

export async function removeNetworks() {
  for (const { tenantName, networkName } of JSON.parse(await netctl("net ls --all --json"))) {
    await netctl(`net rm --tenant ${tenantName} ${networkName}`);
  }
}

export const podsOf = async (name: string): Promise<string[]> =>
  (await get(`pods ${inSystem} --selector k8s-app=contiv-${name}`)).items.map(({ metadata }: any) => metadata.uid);

export async function logins() {
  const count = "journalctl --unit ssh --output cat | grep -c 'Accepted publickey for ops' || true";
  return Promise.all([cp1, cp2].map(async (node) => Number(await on(node, count))));
}
