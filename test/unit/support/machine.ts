import { existsSync, readdirSync } from "node:fs";
import { type HostScript, invocation } from "../../../components/core/ssh/invocation";
import { selfSigned } from "./certificates";
import { fixture, Sandbox } from "./files";

export const ourCa = fixture("ca-ecdsa.crt");
export const theirCa = fixture("ca-rsa.crt");

const pathArguments =
  /^(etc|proc|kubelet-dir|cert-dir|cluster-cert-dir|bin-dir|store|path|executable|file)=\/|^(module=[^:]+:)\//;

/** As Kubernetes' packages have it. `@` stands for the machine's root. */
export const kubeadmUnit = `[Service]
ExecStart=/usr/bin/kubelet
Environment="KUBELET_CONFIG_ARGS=--config=@/var/lib/kubelet/config.yaml"
EnvironmentFile=-@/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-@/etc/default/kubelet
ExecStart=
ExecStart=/usr/bin/kubelet $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
`;

/** A host in a folder. Every program that would reach beyond it only notes its call. */
export class Machine {
  readonly box = new Sandbox();

  constructor() {
    this.box.write("calls");
    this.box.write("our-ca", ourCa);
    this.noting("chown");
    this.systemctl();
    this.unit(kubeadmUnit);
    this.box.write("systemd/state", "SubState=running\n");
    this.box.program("journalctl", `cat ${this.box.write("systemd/journal")}`);
    this.noting("modprobe", '[ "$1" = br_netfilter ]');
    for (const name of ["ip", "nft"]) this.box.program(name, "exit 1");
    for (const tool of ["iptables", "ip6tables"].flatMap((name) => [name, `${name}-legacy`, `${name}-nft`])) {
      for (const verb of ["save", "restore"]) this.box.program(`${tool}-${verb}`, "exit 1");
    }
    this.box.program("sudo", '[ "$1" = -n ] && shift && exec "$@"');
  }

  noting(name: string, body = "") {
    this.box.program(name, `echo "${name} $*" >>${this.box.path("calls")}\n${body}`);
  }

  /**
   * Answers questions from the files in `systemd/`: `active` lists units, `UNIT` has what `is-enabled` says of one, and
   * `state` what `show` says of the kubelet, with `$$` for a new process id. Other calls are noted, and run `body`.
   */
  systemctl(body = "") {
    const script = `cd ${this.box.path("systemd")}
      case $* in
        "cat kubelet") cat unit ../etc/systemd/system/kubelet.service.d/*.conf 2>/dev/null; exit 0 ;;
        *LoadState) [ -s unit ] && echo LoadState=loaded || echo LoadState=not-found; exit ;;
        "show kubelet"*) sed "s/[$][$]/$$/" state; exit ;;
        "show swap.target"*) cat swaps 2>/dev/null; exit 0 ;;
        is-active*) exec grep -qsx "$3" active ;;
        is-enabled*) exec cat "$2" ;;
      esac
      echo "systemctl $*" >>../calls`;
    this.box.program("systemctl", `${script}\n${body}`);
  }

  /** Writes a file in which `@` stands for the machine's root. */
  file(name: string, text: string) {
    this.box.write(name, text.replaceAll("@", this.box.root));
  }

  unit(text: string) {
    this.file("systemd/unit", text);
  }

  /** Writes a kubeadm outside the PATH, as Kubespray does. `body` runs in the machine's root. */
  kubeadm(body: string, version = "v1.34.3") {
    const script = [
      "#!/bin/sh",
      `[ "$1" != version ] || exec echo ${version}`,
      `echo "kubeadm $1" >>${this.box.path("calls")}; cd ${this.box.root}; echo "$*" >arguments`,
      body,
    ];
    this.box.write("kubespray/kubeadm", script.join("\n"), 0o755);
  }

  /** Writes a kubelet.conf, and unless `name` is left out, the certificate that it names. */
  kubeletConf(ca: string, name?: string, file = "etc/kubernetes/kubelet.conf") {
    const certificate = this.box.path(`kubelet-${name ?? "pending"}.pem`);
    if (name) this.box.write(`kubelet-${name}.pem`, selfSigned(`/O=system:nodes/CN=system:node:${name}`).cert);
    this.box.write(
      file,
      `clusters:\n- cluster:\n    certificate-authority-data: ${btoa(ca)}\n    server: https://192.0.2.1:6443\n` +
        `users:\n- user:\n    client-certificate: ${certificate}\n    client-key: ${certificate}\n`,
    );
  }

  /** Runs a planned script, with every path of its arguments moved into this machine. */
  run(script: HostScript) {
    const args = script.args.map((word) =>
      word.replace(pathArguments, (start) => start.slice(0, -1) + `${this.box.root}/`),
    );
    const { command, stdin } = invocation({ ...script, args }, { user: "ops", sudoPassword: undefined });
    return this.box.run(["sh", "-c", command], stdin);
  }

  has(name: string) {
    return existsSync(this.box.path(name));
  }

  get files() {
    return readdirSync(this.box.path("etc/kubernetes"), { recursive: true }).sort();
  }

  calls(pattern = /^(?!chown)./) {
    return this.box
      .read("calls")
      .split("\n")
      .filter((call) => pattern.test(call));
  }
}
