// `weft check` on faults from public bug reports. Calico's need its images in $WEFT_LAB_IMAGES.
import { beforeAll, describe, expect, test } from "vitest";
import { versions } from "../lab/versions";
import { hasCalicoWithoutTypha } from "./calico/images";
import { useCiliumLab } from "./cilium/cluster";
import { inLab, succeeded, thorough, up, useLab } from "./harness";
import { reportedFaults } from "./looking/reported-faults";

/** The other faults leave no evidence that the diagnosis reads, and must get no cause. */
const kinds: Record<string, string> = {
  "tunnel MAC address changed": "tunnel-mismatch",
  "routes to other nodes lost": "no-route",
  "leaked address reservations": "no-pod-network",
  "portmap binary missing": "no-pod-network",
  "bridged traffic skips iptables": "bridge-netfilter",
  "CoreDNS forwards to itself": "dns",
  "host network overlaps the pod range": "no-route",
  "CNI plugin's token no longer valid": "no-pod-network",
  "IP forwarding turned off": "no-forwarding",
  "reverse path filter on pod interfaces": "rp-filter",
};

describe.each([
  { plugin: "flannel", use: useLab, skip: thorough.skip },
  {
    plugin: "calico",
    version: versions.calico,
    use: useLab,
    skip: thorough.skip || !hasCalicoWithoutTypha(versions.calico),
  },
  { plugin: "cilium", use: useCiliumLab, skip: thorough.skip },
])("with $plugin", ({ plugin, version, use, skip }) => {
  describe("weft check", { skip }, () => {
    use();
    beforeAll(async () => void succeeded(await up({ network: { plugin, version } })));

    test.each(reportedFaults.filter((fault) => fault.plugin === plugin))("$name", async ({ name, stage, fix }) => {
      const check = () => inLab("weft check --timeout 4s --start-timeout 15s --json".split(" "));
      const { stdout } = await stage().then(check).finally(fix);
      const { verdict, causes } = JSON.parse(stdout);
      expect([verdict, causes.map(({ kind }: any) => kind)], stdout).toEqual(["faulty", [kinds[name] ?? "unknown"]]);
    });
  });
});
