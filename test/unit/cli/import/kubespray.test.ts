import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { jumpIn } from "../../../../cli/import/kubespray/logins";
import { render } from "../../../../cli/import/stack-file";
import { Sandbox } from "../../support/files";
import { imported, kubespray, sample, twoHosts } from "../../support/inventories";

describe("Kubespray", () => {
  test("a folder becomes a stack", async () => {
    const { stack, verdict, notes } = await imported(sample("calico"));
    expect(stack).toEqual({
      cluster: {
        podCidr: "10.244.0.0/16",
        serviceCidr: "10.96.0.0/16",
        nodePrefix: 24,
        apiEndpoint: "local",
        localBalancer: { managed: false, port: 6443 },
      },
      network: {
        plugin: "calico",
        version: "3.30.3",
        datastore: "kubernetes",
        encapsulation: "vxlan-cross-subnet",
        mtu: 1400,
        felix: { prometheusMetricsEnabled: true },
      },
      kubeProxy: { mode: "iptables", config: { metricsBindAddress: "0.0.0.0:10249" } },
      hosts: {
        cp1: { address: "192.0.2.11", roles: ["control-plane", "etcd"], nodeIp: "10.0.0.11" },
        "w01.example.com": { roles: ["worker"] },
        "w02.example.com": { roles: ["worker"] },
        "gpu.example.com": {
          roles: ["worker"],
          nodeIp: "10.0.0.29",
          labels: { pool: "gpu" },
          taints: ["dedicated=gpu:NoSchedule"],
          ssh: { port: 2222 },
        },
      },
      ssh: {
        user: "ops",
        privateKey: "~/.ssh/ops",
        bastion: { address: "192.0.2.1", user: "gate", port: 2200, privateKey: "~/.ssh/ops" },
      },
    });
    expect(verdict).toBe("healthy");
    expect(notes).toContain("running versions are not pinned");
    expect(notes).toMatch(/kube_network_plugin: cni[^]*kubeadm_init_phases_skip_default/);
    expect(notes).toMatch(/Kubespray's defaults: weft:cluster.nodePrefix/);
    expect(notes).not.toContain("flannel");
  });

  test("YAML with the old groups, an external balancer and a jump host", async () => {
    expect((await imported(sample("flannel.yaml"))).stack).toMatchObject({
      cluster: { apiEndpoint: "10.0.0.10:8443" },
      network: { plugin: "flannel", interface: "eth1", port: 4789 },
      hosts: { cp1: { roles: ["control-plane"] }, w3: { roles: ["worker"] } },
      ssh: { bastion: { address: "192.0.2.1", user: "gate" } },
    });
  });

  test.each([
    ["{{ versions | first }}", true],
    ["{{ pinned_elsewhere }}", true],
    ["latest", true],
    ["v1.31.4", false],
    [undefined, false],
  ])("kube_version %s gets a note if it tells no version", async (kube_version, isNoted) => {
    const { notes } = await kubespray({ kube_version });
    expect(/warning .*\(kube_version\): .*assumes the newest Kubespray's defaults/.test(notes)).toBe(isNoted);
  });

  test.each([
    [{ kube_version: "v1.18.8" }, { datastore: "etcd", encapsulation: "ipip" }],
    [{ kube_version: "v1.20.7", ipip: false }, { encapsulation: "none" }],
    [{ kube_version: "v1.22.5", ipip_mode: "CrossSubnet" }, { encapsulation: "ipip-cross-subnet" }],
    [{ calico_ipip_mode: "Always", calico_vxlan_mode: "Never" }, { encapsulation: "ipip" }],
    [{ calico_vxlan_mode: "Never" }, { encapsulation: "none" }],
    [{ calico_ipip_mode: "Never" }, { encapsulation: "vxlan" }],
    [
      { ipv6_stack: true, calico_vxlan_mode_ipv6: "Never" },
      { pools: { "default-pool": { encapsulation: "vxlan" }, "default-pool-ipv6": { encapsulation: "none" } } },
    ],
    [{ calico_mtu: 1500, calico_veth_mtu: 1440 }, { mtu: 1440 }],
    [{ calico_ip_auto_method: "interface=eth.*,ens.*" }, { interface: { regex: "eth.*|ens.*" } }],
    [{ calico_ip_auto_method: "can-reach=10.0.0.1" }, { interface: { canReach: "10.0.0.1" } }],
    [{ calico_pool_blocksize: 24, calico_pool_blocksize_ipv6: 116 }, { blockSize: 24 }],
    [{ typha_enabled: true }, { typha: { replicas: 1 } }],
    [
      { calico_loglevel: "info", calico_node_extra_envs: { FELIX_LOGSEVERITYSCREEN: "debug" } },
      { felix: { logSeverityScreen: "debug" } },
    ],
    [
      { enable_dual_stack_networks: true, calico_pool_cidr: "10.233.64.0/20" },
      {
        pools: {
          "default-pool": { cidr: "10.233.64.0/20", encapsulation: "vxlan" },
          "default-pool-ipv6": { cidr: "fd85:ee78:d8a6:8607::1:0/112", natOutgoing: false },
        },
      },
    ],
    [
      {
        peer_with_router: true,
        global_as_num: "65000",
        peers: [
          { router_id: "10.0.0.1", as: 65001, scope: "global" },
          { router_id: "10.0.0.2", as: 65002, name: "tor" },
        ],
      },
      {
        bgp: {
          asNumber: "65000",
          mesh: false,
          peers: { "global-10.0.0.1": { asNumber: 65001 }, "w1-tor": { address: "10.0.0.2", nodes: ["w1"] } },
        },
      },
    ],
    [
      { kube_network_plugin: "flannel", flannel_interface_regexp: String.raw`10\\.0\\.\\d+` },
      { interface: { regex: String.raw`10\.0\.\d+` } },
    ],
    [{ kube_network_plugin: "contiv", contiv_fwd_mode: "bridge" }, { forwardingMode: "bridge" }],
  ])("%j", async (variables, network) => {
    const { stack, lost } = await kubespray(variables);
    expect(stack.network).toMatchObject(network);
    expect(lost).toEqual([]);
  });

  test("route reflectors are workers with a cluster ID", async () => {
    const { stack } = await kubespray({}, `${twoHosts}[calico-rr]\nrr1 cluster_id=1.0.0.1`);
    expect(stack.network.bgp).toEqual({ routeReflectors: ["rr1"], clusterId: "1.0.0.1" });
    expect(stack.hosts.rr1).toEqual({ roles: ["worker"], taints: ["node-role.kubernetes.io/calico-rr:NoSchedule"] });
    const shared = await kubespray({}, `${twoHosts}[calico_rr]\nw1`);
    expect(shared.stack.hosts.w1.taints).toBeUndefined();
  });

  test.each([
    ["v1.21.5", "/shop.local/network"],
    ["v1.25.6", "/coreos.com/network"],
  ])("Canal on Kubernetes %s keeps its prefix and folders", async (version, prefix) => {
    const folders = { canal_cert_dir: "/opt/canal/certs", etcd_config_dir: "/opt/etcd" };
    const variables = { kube_network_plugin: "canal", kube_version: version, cluster_name: "shop.local", ...folders };
    const { stack } = await kubespray(variables);
    expect(stack.network).toEqual({ plugin: "canal", datastore: "etcd", certDir: "/opt/canal/certs" });
    expect(stack.etcd).toMatchObject({ endpoints: ["https://10.0.0.11:2379"], prefix, caCert: "/opt/etcd/ssl/ca.pem" });
  });

  test.each(["weave", "kube-router", "cni"])("%s is external", async (plugin) => {
    const { stack, notes, verdict } = await kubespray({ kube_network_plugin: plugin, calico_mtu: "{{ a | b }}" });
    expect([stack.network, verdict]).toEqual([{ plugin: "external" }, "healthy"]);
    expect(notes).toMatch(/warning all.yml:1 \(kube_network_plugin\): .* so the stack says external/);
    expect(notes).not.toContain("kube_network_plugin: cni");
  });

  test.each([
    { kube_proxy_remove: true },
    { kube_network_plugin: "cilium", cilium_kube_proxy_replacement: "strict" },
    { kubeadm_init_phases_skip_default: ["addon/coredns", "addon/kube-proxy"] },
  ])("kube-proxy is left alone, and not removed, with %j", async (variables) => {
    expect((await kubespray(variables)).stack.kubeProxy).toBeUndefined();
  });

  test("kube-proxy's config has what differs from the defaults", async () => {
    const name = "kube_proxy_nodeport_addresses";
    const { stack, lost } = await kubespray({
      kube_proxy_strict_arp: "yes",
      kube_proxy_scheduler: "rr",
      kube_proxy_sync_period: "10s",
      kube_proxy_oom_score_adj: "-500",
      kube_proxy_feature_gates: ["A=true"],
      [name]: `{% if ${name}_cidr is defined %} [{{ ${name}_cidr }}] {% else %} [] {% endif %}`,
      [`${name}_cidr`]: "10.0.0.0/24",
    });
    expect(lost).toEqual([]);
    expect(stack.kubeProxy.config).toEqual({
      ipvs: { strictARP: true, syncPeriod: "10s" },
      oomScoreAdj: -500,
      featureGates: { A: true },
      nodePortAddresses: ["10.0.0.0/24"],
    });
  });

  test("a default cluster, tuned and hardened, keeps kube-proxy's settings and the workers' nginx", async () => {
    const { stack, lost } = await kubespray({
      remove_anonymous_access: true,
      enable_nodelocaldns: true,
      loadbalancer_apiserver_type: "nginx",
      kube_proxy_scheduler: "sh",
      kube_proxy_strict_arp: true,
      kube_proxy_masquerade_all: true,
      kube_proxy_sync_period: "1m",
      kube_proxy_min_sync_period: "2s",
      kube_proxy_exclude_cidrs: "['10.0.0.5/32', '10.0.0.6/32']",
      kube_proxy_nodeport_addresses: ["primary"],
      kube_proxy_client_content_type: "application/vnd.kubernetes.protobuf",
    });
    expect(lost).toEqual([]);
    expect(stack.network).toEqual({ plugin: "calico", datastore: "kubernetes", encapsulation: "vxlan" });
    expect(stack.cluster).toMatchObject({ apiEndpoint: "local", localBalancer: { managed: false, port: 6443 } });
    const excludeCIDRs = ["10.0.0.5/32", "10.0.0.6/32"];
    expect(stack.kubeProxy).toEqual({
      mode: "ipvs",
      config: {
        // IPVS mode reads masqueradeAll from here.
        iptables: { masqueradeAll: true },
        ipvs: { scheduler: "sh", strictARP: true, syncPeriod: "1m", minSyncPeriod: "2s", excludeCIDRs },
        nodePortAddresses: ["primary"],
      },
    });
  });

  test("what Kubespray does not pass on in nftables mode is not turned on", async () => {
    const variables = { kube_proxy_mode: "NFTables", kube_proxy_masquerade_all: true, kube_proxy_sync_period: "1m" };
    const { stack, notes } = await kubespray(variables);
    expect(stack.kubeProxy).toEqual({ mode: "nftables" });
    expect(notes).toMatch(/warning all.yml:2 .* set weft:kubeProxy.config.nftables.masqueradeAll/);
  });

  test.each([
    ["1.23.7", undefined],
    ["1.24.6", { criSocket: "unix:///var/run/cri-dockerd.sock" }],
  ])("Docker's socket on Kubernetes %s", async (kube_version, join) => {
    expect((await kubespray({ container_manager: "docker", kube_version })).stack.join).toEqual(join);
  });

  test.each([
    ["nat_outgoing: ture", "it is neither true nor false"],
    ["typha_enabled: enabled", "it is neither true nor false"],
    ["kube_proxy_feature_gates: [A=ture]", "not written Name=true or Name=false"],
    ["kube_proxy_nodeport_addresses: true", "it must list address ranges"],
    ["kube_proxy_exclude_cidrs: [10.0.0.5]", "it must list address ranges"],
    ['calico_mtu: "{{ 1500 - 50 }}"', "Not evaluated: it is a Jinja template"],
    [`calico_mtu: "{{ lookup('pipe', 'id') }}"`, "Not evaluated: it is a Jinja template"],
    ['calico_mtu: "{{ ansible_eth0.mtu }}"', "ansible_eth0.mtu, which the inventory does not set"],
    ['calico_mtu: "{{ calico_mtu }}"', "its references do not end"],
    ["calico_mtu: !vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  6162", "it is encrypted"],
    ["calico_mtu: 12", "Left out: weft:network.mtu. That is out of range"],
    ["calico_version: v3.20.0", "Weft installs Calico 3.24"],
    ["calico_advertise_cluster_ips: true", "Weft has no setting for this"],
    ["calico_ipam_autoallocateblocks: false", "Weft has no setting for this"],
    ["calico_ip_auto_method: skip-interface=eth0", "Weft lacks this way"],
  ])("%s is reported with its line", async (line, reason) => {
    const { stack, verdict, lost } = await kubespray(`# First.\n${line}\nunrelated: "{{ a | b }}"`);
    expect(stack.network).toEqual({ plugin: "calico", datastore: "kubernetes", encapsulation: "vxlan" });
    expect(verdict).toBe("incomplete");
    expect(lost).toEqual([expect.stringContaining(reason)]);
    expect(lost[0]).toContain(`all.yml:2 (${line.split(":")[0]})`);
  });

  test("a listing has lines too", async () => {
    const hostvars = { w1: { list: [{ calico_mtu: 1 }], calico_mtu: { __ansible_vault: "6162" } } };
    const text = JSON.stringify({ _meta: { hostvars }, kube_node: ["w1"], k8s_cluster: ["w1"] }, null, 1);
    expect((await imported(new Sandbox().write("list", text))).lost).toEqual([
      expect.stringContaining("list:10 (calico_mtu): Not evaluated: it is encrypted"),
    ]);
  });

  test.each(["host_vars/w1.YML", "group_vars/all/a.Yaml"])("%s is reported as not read", async (file) => {
    const sandbox = new Sandbox();
    sandbox.write(file, "ansible_user: ops");
    expect((await imported(sandbox.write("hosts", twoHosts))).notes).toMatch(/^warning .*must be in lower case/m);
  });

  test("a misspelt mode does not turn encapsulation off", async () => {
    const { stack, lost } = await kubespray({ calico_vxlan_mode: "CrossSubnet." });
    expect(stack.network.encapsulation).toBeUndefined();
    expect(lost).toEqual([expect.stringContaining("it must be Always, CrossSubnet or Never")]);
  });

  test("a plugin that cannot be told is not guessed", async () => {
    const { stack, verdict } = await kubespray({ kube_network_plugin: "{{ cni | default('flannel') }}" });
    expect([stack.network, verdict]).toEqual([{ plugin: "external" }, "incomplete"]);
  });

  test("a network setting that differs between nodes is left out", async () => {
    const { stack, lost } = await kubespray({ calico_mtu: 1400 }, `${twoHosts}w2 calico_mtu=9000`);
    expect(stack.network.mtu).toBeUndefined();
    expect(lost).toEqual([expect.stringMatching(/hosts:7 \(calico_mtu\).*cp1 from .*all.yml:1.*w2 from/)]);
  });

  test("only the entry or the host that Weft would refuse is left out", async () => {
    const { stack, lost } = await kubespray(
      {
        node_labels: { pool: "a", "weft/x": "b" },
        calico_loglevel: "info",
        calico_node_extra_envs: { FELIX_ETCDADDR: "a" },
      },
      `${twoHosts}bad_name\ntwin ip=10.0.0.21\nconstructor`,
    );
    expect(Object.keys(stack.hosts)).toEqual(["cp1", "w1", "constructor"]);
    expect([stack.hosts.w1.labels, stack.network.felix]).toEqual([{ pool: "a" }, { logSeverityScreen: "info" }]);
    expect(lost).toHaveLength(4);
  });

  test("text stays text, and is no secret to Pulumi", async () => {
    const labels = { a: "no", b: "010", c: "1e3", d: "1_0", e: "0o7", f: "2020-01-01", g: "" };
    const text = render({ labels });
    expect([parse(text, { version: "1.1" }), parse(text)]).toEqual([{ labels }, { labels }]);
    expect((await kubespray({ node_labels: { secure: "high" } })).stack.hosts.w1.labels).toEqual(["secure=high"]);
  });

  test("no secret is copied or shown", async () => {
    const { all, notes } = await kubespray(
      {
        ansible_become_pass: "hunter2",
        ansible_user: "{{ ansible_become_pass }}",
        ansible_ssh_private_key_file: "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2",
        ansible_ssh_common_args: "-o ProxyCommand='sshpass -p hunter2 ssh -W %h:%p gate'",
        calico_node_extra_envs: { FELIX_API_TOKEN: "hunter2" },
        kubeadm_token: "hunter2",
      },
      `${twoHosts}w2.example.com ansible_ssh_pass=hunter2\n[all]\nbastion ansible_password=hunter2`,
    );
    expect(all).not.toContain("hunter2");
    const paths = ["weft:ssh.sudoPassword", "weft:ssh.bastion.password", `'weft:hosts["w2.example.com"].ssh.password'`];
    for (const path of paths) expect(notes).toContain(`pulumi config set --secret --path ${path}`);
  });

  test("an inventory with no node is refused", async () => {
    await expect(kubespray({}, "[web]\nw1")).rejects.toThrow("has no host in kube_control_plane or kube_node");
  });

  test.each([
    ["-J ops@gate:2200", { address: "gate", user: "ops", port: 2200 }],
    ["-oProxyJump=gate -C", { address: "gate" }],
    [
      `-o 'ProxyCommand ssh -qW %h:%p -p2200 -l ops gate -i ~/k'`,
      { address: "gate", user: "ops", port: 2200, privateKey: "~/k" },
    ],
    [`-o ProxyCommand="/usr/bin/ssh -F /dev/null ops@gate nc %h %p"`, { address: "gate", user: "ops" }],
    ["-o StrictHostKeyChecking=no", undefined],
    ["-o ProxyCommand=none", "none"],
    ["-J one,two", "unclear"],
    ["-F ssh.cfg", "unclear"],
    [`-o ProxyCommand="nc -x socks:1080 %h %p"`, "unclear"],
  ])("ssh %s", (args, jump) => expect(jumpIn(args)).toEqual(jump));
});
