// `weft check` on faults from public bug reports. Calico's need its images in $WEFT_LAB_IMAGES.
import { beforeAll, describe, expect, test } from "vitest";
import { versions } from "../lab/versions";
import { hasCalicoWithoutTypha } from "./calico/images";
import { useCiliumLab } from "./cilium/cluster";
import { inLab, succeeded, thorough, up, useLab } from "./harness";
import { reportedFaults } from "./looking/reported-faults";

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

    test.each(reportedFaults.filter((fault) => fault.plugin === plugin))(
      "$name",
      async ({ name, cause, stage, fix }) => {
        const check = () => inLab("weft check --timeout 4s --start-timeout 15s --json".split(" "));
        const { verdict, causes, gaps } = JSON.parse((await stage().then(check).finally(fix)).stdout);
        console.log(`${name}\n${cause}\n${verdict} ${JSON.stringify([causes, gaps])}`);
        expect(verdict).toBe("faulty");
      },
    );
  });
});
