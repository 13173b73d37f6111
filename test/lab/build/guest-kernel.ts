import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { cache } from "../paths";
import { LabError, run } from "../process";
import { versions } from "../versions";
import { artifact } from "./artifact";

const kernelPackage = "linux-image-cloud-amd64";

/** Debian's kernel and its modules, unpacked. NVMe and ext4 are built into it, so a guest boots without an initrd. */
export const guestKernel = artifact({
  name: "guest-kernel",
  title: "Downloading a kernel for the guests",
  inputs: [versions.debian, kernelPackage],
  async build(directory) {
    const [downloads, scratch] = [join(cache, "debs"), join(directory, "downloads")];
    mkdirSync(downloads, { recursive: true });
    // The machine's own apt may be Ubuntu's, which has no such package.
    const options = ["--download-only", "--variant=minbase", `--cache-dir=${downloads}`, `--include=${kernelPackage}`];
    const mirror = process.env.WEFT_LAB_DEBIAN_MIRROR ? [process.env.WEFT_LAB_DEBIAN_MIRROR] : [];
    await run(["debootstrap", ...options, versions.debian, scratch, ...mirror]);
    const archives = join(scratch, "var/cache/apt/archives");
    const kernel = readdirSync(archives).find((name) => /^linux-image-\d/.test(name));
    if (!kernel) throw new LabError(`${kernelPackage} has brought no kernel.`);
    await run(["dpkg-deb", "--extract", join(archives, kernel), directory]);
    await run(["rm", "-rf", "--one-file-system", scratch]);
  },
});
