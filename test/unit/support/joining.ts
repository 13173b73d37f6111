// A machine that is ready for its join, and what a kubeadm does there.
import type { NodeFacts } from "../../../cluster/state/nodes";
import { facts, node, plan } from "./facts";
import { stack } from "./hosts";
import { Machine, ourCa } from "./machine";

const refusesLeftovers =
  "[ ! -e etc/kubernetes/bootstrap-kubelet.conf ] && [ ! -e etc/kubernetes/kubelet.conf ] || exit 9";
export const begins = `${refusesLeftovers}; cp "$3" given; stat -c %a "$(dirname "$3")" >mode
  mkdir -p etc/kubernetes/pki; (umask 077; cp our-ca etc/kubernetes/pki/ca.crt); touch etc/kubernetes/bootstrap-kubelet.conf`;
export const waitsForCertificate = `${begins}; cp pending.conf etc/kubernetes/kubelet.conf`;
export const succeeds = `${begins}; cp joined.conf etc/kubernetes/kubelet.conf; rm etc/kubernetes/bootstrap-kubelet.conf`;

export function host(kubeadm = succeeds) {
  const machine = new Machine();
  for (const name of ["bridge", "host-local", "portmap", "loopback"]) {
    machine.box.write(`opt/cni/bin/${name}`, "", 0o755);
  }
  machine.kubeletConf(ourCa, "w1", "joined.conf");
  machine.kubeletConf(ourCa, undefined, "pending.conf");
  machine.kubeadm(kubeadm);
  return machine;
}

export function join(machine: Machine, settings: object = {}, { name = "w1", cluster = {}, own = {} } = {}) {
  const args = { ...stack({ [name]: own }), cluster, join: { binDir: "/kubespray", ...settings } };
  return machine.run(plan(args).hosts.first.joins[0]!.work!.script);
}

export function reset(machine: Machine, live: Partial<NodeFacts> = {}) {
  const args = { ...stack({ w1: { state: "removed" } }), join: { binDir: "/kubespray" } };
  const cluster = facts({ nodes: [node("cp1", 1), node("w1", 2, live)] });
  return machine.run(plan(args, cluster).hosts.batches[0]!.removal.resets[0]!.work!.script);
}

export const resets = 'rm -rf etc/kubernetes/manifests/* etc/kubernetes/kubelet.conf "$4"/*';
