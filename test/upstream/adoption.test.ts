// Imports and adopts upstream's manifests, and any that Kubespray has rendered into the folder kubespray/.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { newestReleases } from "../../components/calico/versions";
import { applied, expectAdopted, pool } from "../unit/support/installs";
import { manifest, manifestsFolder } from "./manifests";

const variants = ["calico", "calico-vxlan", "calico-typha", "calico-etcd", "canal", "canal-etcd"];
const rendered = join(manifestsFolder!, "kubespray");
const kubespray = existsSync(rendered)
  ? readdirSync(rendered).map((file) => ["kubespray", file.replace(".yaml", "")])
  : [];

test.each([...newestReleases.flatMap((version) => variants.map((variant) => [version, variant])), ...kubespray])(
  "%s %s is imported and adopted as it runs",
  async (folder, variant) => {
    const text = JSON.stringify(manifest(folder, variant)).replace("<ETCD_IP>:<ETCD_PORT>", "192.0.2.1:2379");
    const objects = JSON.parse(text);
    const hasPool = objects.some(({ kind }: any) => kind === "IPPool");
    const { stack } = await expectAdopted(applied(hasPool ? objects : [...objects, pool()]));
    expect(variant).toContain(stack.network.plugin);
  },
);
