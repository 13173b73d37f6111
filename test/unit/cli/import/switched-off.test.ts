import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { Sandbox } from "../../support/files";
import { imported, kubespray, sample, twoHosts } from "../../support/inventories";

const words = (text: string) => text.trim().split(/\s+/);

// As YAML writes them.
const empty = ["", '""', '" "', "~", "null", "None", "[]", '"[]"', "{}", '[""]', '"{{ omit }}"', '"{{ nothing }}"'];
const no = ["false", "False", "no", "off", '"false"', '"NO"', '"Off"', '"{{ disabled }}"', '"{{ False }}"'];
const [zero, letters] = [
  ["0", '"0"'],
  ["n", "F"],
];

/** The variables that the import reads, by what they hold. */
const names = words("ansible_host ansible_ssh_host ansible_user ansible_ssh_user kube_override_hostname");
const numbers = words(`
  calico_felix_reporting_interval calico_iptables_lock_timeout_secs kube_proxy_conntrack_max_per_core
  kube_proxy_conntrack_min kube_proxy_conntrack_tcp_close_wait_timeout kube_proxy_conntrack_tcp_established_timeout
  kube_proxy_masquerade_bit kube_proxy_oom_score_adj typha_replicas`);
const booleans = words(`
  calico_bpf_enabled calico_felix_prometheusgometricsenabled calico_felix_prometheusmetricsenabled
  calico_felix_prometheusprocessmetricsenabled calico_ipam_autoallocateblocks calico_ipip_mode calico_ipip_mode_ipv6
  calico_usage_reporting calico_vxlan_mode calico_vxlan_mode_ipv6 calico_wireguard_enabled canal_masquerade ipip
  ipip_mode ipv4_stack loadbalancer_apiserver_localhost nat_outgoing nat_outgoing_ipv6 nodeToNodeMeshEnabled`);
const others = words(`
  access_ip ansible_become_method ansible_become_password ansible_connection ansible_password ansible_port
  ansible_private_key_file ansible_ssh_args ansible_ssh_common_args ansible_ssh_extra_args ansible_ssh_port
  ansible_ssh_private_key_file apiserver_loadbalancer_domain_name bin_dir calico_advertise_cluster_ips
  calico_bpf_log_level calico_bpf_service_mode calico_cni_log_file_path calico_datastore calico_endpoint_to_host_action
  calico_feature_detect_override calico_felix_chaininsertmode calico_felix_floating_ips calico_felix_log_severity_screen
  calico_felix_mtu_iface_pattern calico_felix_prometheusmetricsport calico_healthhost calico_ip_auto_method
  calico_iptables_backend calico_loglevel calico_mtu calico_nftable_mode calico_node_extra_envs calico_pool_blocksize
  calico_pool_blocksize_ipv6 calico_pool_cidr calico_pool_cidr_ipv6 calico_pool_name calico_version calico_veth_mtu
  calico_vxlan_port calico_vxlan_vni canal_cert_dir canal_iface cluster_id cluster_name container_manager
  contiv_etcd_listen_port contiv_fwd_mode contiv_version contiv_vlan_interface cri_socket enable_dual_stack_networks
  etcd_access_addresses etcd_cert_dir etcd_config_dir etcd_deployment_type etcd_kubeadm_enabled flannel_backend_type
  flannel_interface flannel_interface_regexp flannel_version flannel_vxlan_port flannel_vxlan_vni global_as_num ip6
  ipv6_stack kube_apiserver_port kube_cert_dir kube_config_dir kube_feature_gates kube_network_node_prefix
  kube_network_node_prefix_ipv6 kube_network_plugin_multus kube_pods_subnet kube_pods_subnet_ipv6
  kube_proxy_bind_address kube_proxy_client_burst kube_proxy_client_qps kube_proxy_config_sync_period
  kube_proxy_enable_profiling kube_proxy_exclude_cidrs kube_proxy_feature_gates kube_proxy_healthz_bind_address
  kube_proxy_masquerade_all kube_proxy_metrics_bind_address kube_proxy_min_sync_period kube_proxy_nodeport_addresses
  kube_proxy_nodeport_addresses_cidr kube_proxy_port_range kube_proxy_remove kube_proxy_scheduler kube_proxy_strict_arp
  kube_proxy_sync_period kube_proxy_tcp_fin_timeout kube_proxy_tcp_timeout kube_proxy_udp_timeout kube_service_addresses
  kube_service_addresses_ipv6 kube_version kubeadm_init_phases_skip loadbalancer_apiserver loadbalancer_apiserver_port
  node_labels node_taints peer_with_router peers quay_image_repo registry_host typha_enabled ip`);

const withAll = (variables: string[], spelling: string, rest = "") =>
  kubespray(
    `${variables.map((name) => `${name}: ${spelling}\n`).join("")}nothing:\ndisabled: no\n${rest}`,
    "[kube_control_plane]\ncp1\n[etcd]\ncp1\n[kube_node]\nw1\n[calico_rr]\nrr1",
  );

const result = ({ stack, notes }: { stack: unknown; notes: string }) => [stack, notes.replace(/yml:\d+/g, "yml")];

describe("Kubespray", () => {
  // Each of these leads the import to other variables.
  test.each([
    "",
    "ipv6_stack: true\ntypha_enabled: true\npeer_with_router: true\ncalico_datastore: etcd",
    "kube_network_plugin: flannel\nloadbalancer_apiserver: {address: 10.0.0.10}",
    "kube_network_plugin: canal",
    "kube_network_plugin: contiv",
  ])("a variable that is switched off counts as left out, beside %j", async (rest) => {
    const expected = result(await withAll([], "", rest));
    const cases: [string[], string[]][] = [
      [empty, [...others, ...names, ...numbers, ...booleans]],
      [no, [...others, ...names, ...numbers]],
      [zero, [...others, ...names]],
      [letters, [...others, ...numbers]],
    ];
    for (const [spellings, variables] of cases) {
      for (const spelling of rest ? spellings.slice(0, 1) : spellings) {
        expect(result(await withAll(variables, spelling, rest)), spelling).toEqual(expected);
      }
    }
  });

  test.each([...no, ...zero, ...letters])("a boolean that is %s is false", async (spelling) => {
    const variables = booleans.filter((name) => name !== "ipv4_stack");
    const { stack, lost } = await withAll(variables, spelling);
    expect(stack.network).toMatchObject({ natOutgoing: false, encapsulation: "none" });
    expect(Object.values(stack.network.felix)).toEqual(Array(6).fill(false));
    expect(stack.cluster.apiEndpoint).toBeUndefined();
    expect(lost).toEqual([expect.stringContaining("calico_ipam_autoallocateblocks")]);
    const more = await kubespray(
      `ipv6_stack: yes\nipv4_stack: ${spelling}\nnodeToNodeMeshEnabled: ${spelling}\ndisabled: no`,
    );
    expect([more.stack.cluster.nodePrefix, more.stack.network.bgp]).toEqual([120, { mesh: false }]);
  });

  test("zero is a number, and a letter is a name", async () => {
    const { stack } = await withAll(numbers, "0", "typha_enabled: true\nansible_user: f");
    expect(stack.kubeProxy.config).toEqual({
      conntrack: { maxPerCore: 0, min: 0, tcpCloseWaitTimeout: 0, tcpEstablishedTimeout: 0 },
      iptables: { masqueradeBit: 0 },
      oomScoreAdj: 0,
    });
    expect(stack.network.felix).toEqual({ reportingInterval: 0, iptablesLockTimeoutSecs: 0 });
    expect([stack.network.typha, stack.ssh]).toEqual([{ replicas: 0 }, { user: "f" }]);
  });

  test.each(["false", "False", "no", "None", "", '""', "[]"])("in INI, %j is unset", async (spelling) => {
    const hosts = `${twoHosts}w2 ansible_user=${spelling}\n[all:vars]\nkube_proxy_nodeport_addresses=${spelling}`;
    const { stack, lost } = await kubespray({ ansible_user: "ops" }, hosts);
    expect([stack.kubeProxy, lost]).toEqual([{ mode: "ipvs" }, []]);
    // The host's own value still hides the group's.
    expect([stack.ssh, stack.hosts.w1.ssh, stack.hosts.w2.ssh]).toEqual([undefined, { user: "ops" }, undefined]);
  });

  test("the next variable for the same setting counts", async () => {
    const { stack } = await kubespray({
      ...{ kube_network_plugin: "flannel", flannel_interface: false, flannel_interface_regexp: "eth.*" },
      ...{ ansible_ssh_user: "", ansible_user: "ops", kube_proxy_feature_gates: [], kube_feature_gates: ["A=false"] },
    });
    expect([stack.network.interface, stack.ssh]).toEqual([{ regex: "eth.*" }, { user: "ops" }]);
    expect(stack.kubeProxy.config).toEqual({ featureGates: { A: false } });
  });

  test.each([false, "", "none"])("a plugin or a mode that is %j is not Kubespray's default", async (value) => {
    const { stack, lost } = await kubespray({ kube_network_plugin: value, kube_proxy_mode: value });
    expect([stack.network, stack.kubeProxy, lost]).toEqual([{ plugin: "external" }, {}, []]);
  });

  test("parts of a value are switched off too, but not a label's or an environment variable's false", async () => {
    const { stack, lost } = await kubespray({
      loadbalancer_apiserver: { address: "10.0.0.10", port: false },
      peer_with_router: true,
      peers: [false, { name: "", router_id: "10.0.0.1", as: 65001, scope: "global", password: "", filters: [] }],
      node_taints: [null, "a=false:NoSchedule"],
      node_labels: { spot: false },
      calico_node_extra_envs: { FELIX_XDPENABLED: false, OTHER: "" },
    });
    expect([stack.cluster.apiEndpoint, lost]).toEqual(["10.0.0.10:6443", []]);
    expect(stack.network.bgp.peers).toEqual({ "global-10.0.0.1": { address: "10.0.0.1", asNumber: 65001 } });
    expect(stack.network.felix).toEqual({ XDPENABLED: false });
    expect(stack.hosts.w1).toMatchObject({ taints: ["a=false:NoSchedule"], labels: { spot: false } });
  });
});

describe("Kismatic", () => {
  const paths = words(`
    cluster.version cluster.networking.pod_cidr_block cluster.networking.service_cidr_block cluster.networking.type
    cluster.ssh.user cluster.ssh.ssh_key cluster.ssh.ssh_port cluster.kube_proxy.option_overrides.proxy-mode
    cluster.kubelet.option_overrides docker_registry.server docker_registry.address master.load_balancer
    master.load_balanced_fqdn add_ons.cni.disable add_ons.cni.provider add_ons.cni.options.portmap.disable
    add_ons.cni.options.calico.mode add_ons.cni.options.calico.workload_mtu add_ons.cni.options.calico.log_level
    add_ons.cni.options.calico.felix_input_mtu add_ons.cni.options.calico.ip_autodetection_method etcd.nodes.0.host
    master.nodes.0.ip master.nodes.0.internalip worker.nodes.0.labels ingress.nodes.0.taints`);

  function planWith(values: [string, unknown][]) {
    const plan = parse(readFileSync(sample("kismatic.yaml"), "utf8"));
    for (const [path, value] of values) {
      const keys = path.split(".");
      keys.slice(0, -1).reduce((map, key) => (map[key] ??= {}), plan)[keys.at(-1)!] = value;
    }
    return imported(new Sandbox().write("plan", stringify(plan)));
  }

  test.each([[false], ["no"], ["Off"], [0], [""], [null], ["None"], [[]], [{}]])("%j is unset", async (value) => {
    const [off, absent] = await Promise.all([value, undefined].map((it) => planWith(paths.map((path) => [path, it]))));
    const withoutLines = (notes: string) => notes.replace(/plan:\d+/g, "");
    expect([off!.stack, withoutLines(off!.notes)]).toEqual([absent!.stack, withoutLines(absent!.notes)]);
  });

  test("a flag keeps false, 0 and none, and a quoted yes is true", async () => {
    const flags = { "fail-swap-on": false, v: 0, "cpu-manager-policy": "none" };
    const { stack } = await planWith([
      ["cluster.kubelet.option_overrides", { ...flags, "root-dir": "" }],
      ["add_ons.cni.disable", "yes"],
    ]);
    expect([stack.join.kubeletArgs, stack.network]).toEqual([flags, { plugin: "external" }]);
  });
});
