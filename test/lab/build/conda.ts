import { findConda } from "../prerequisites";
import { LabError, run } from "../process";
import { versions } from "../versions";
import { artifact } from "./artifact";

// The installers share a package cache and lock it, so they take turns.
let previous: Promise<unknown> = Promise.resolve();

function environment(name: string, title: string, packages: string[]) {
  return artifact({
    name,
    title: `Downloading ${title}`,
    inputs: packages,
    async build(directory) {
      const conda = findConda();
      if (!conda) throw new LabError(`Installing ${title} needs micromamba, mamba or conda on the PATH.`);
      const create = [conda, "create", "--yes", "--quiet", "--prefix", directory, "--override-channels"];
      previous = previous.then(() => run([...create, "--channel", "conda-forge", ...packages]));
      await previous;
    },
  });
}

export const go = environment("go", "Go", [`go-nocgo=${versions.go}`]);

export const tools = environment("tools", "Kubernetes, CoreDNS, the CNI plugins and Pulumi", [
  `kubernetes=${versions.kubernetes}`,
  `cni-plugins=${versions.cniPlugins}`,
  `coredns=${versions.coredns}`,
  `runc=${versions.runc}`,
  `pulumi-core=${versions.pulumi}`,
]);

export const olderKubeProxy = environment("older-kube-proxy", "an older kube-proxy", [
  `kubernetes-node=${versions.olderKubeProxy}`,
]);
