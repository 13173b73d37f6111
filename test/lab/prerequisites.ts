import { existsSync, mkdirSync, readFileSync, statfsSync } from "node:fs";
import { dirname } from "node:path";
import { cache } from "./paths";
import { attempt, findProgram, LabError, run } from "./process";
import { step } from "./progress";

const coldCacheGiB = 12;
const overlayfsMagic = 0x794c7630;
const capSysAdmin = 21n;

/** The kernel features that the nodes share with the machine, and what shows that each is loaded. */
const kernelModules = {
  overlay: () => readFileSync("/proc/filesystems", "utf8").includes("overlay"),
  br_netfilter: () => existsSync("/proc/sys/net/bridge"),
  vxlan: () => existsSync("/sys/module/vxlan"),
};

const hostPackages = [
  "debootstrap",
  "debian-archive-keyring",
  "iproute2",
  "openssh-client",
  "procps",
  // The stand-in `tls` provider signs with it.
  "openssl",
  // flanneld has C code.
  "gcc",
  "libc6-dev",
];

export const findConda = () => ["micromamba", "mamba", "conda"].map(findProgram).find(Boolean);

export function boundingCapabilities(): bigint {
  return BigInt(`0x${/^CapBnd:\s*(\w+)/m.exec(readFileSync("/proc/self/status", "utf8"))?.[1] ?? 0}`);
}

const unloadedModules = () => Object.entries(kernelModules).flatMap(([name, loaded]) => (loaded() ? [] : [name]));

async function missingPrerequisites(): Promise<string[]> {
  if (process.platform !== "linux" || process.arch !== "x64") return ["Linux on x86-64"];
  const missing = [];
  if (process.getuid?.() !== 0) missing.push('root: run `sudo -E env "PATH=$PATH" npm run …`');
  else if (!((boundingCapabilities() >> capSysAdmin) & 1n)) {
    missing.push("CAP_SYS_ADMIN: a container must be privileged");
  }
  if (!findProgram("apt-get")) missing.push("Debian or Ubuntu: apt-get is not on the PATH");
  if (!findConda()) missing.push("micromamba, mamba or conda on the PATH");

  const modprobe = findProgram("modprobe");
  for (const name of unloadedModules()) {
    const loadable = modprobe && (await attempt([modprobe, "--dry-run", name])).status === 0;
    if (!loadable) missing.push(`the kernel module ${name}`);
  }

  let nearest = cache;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  const { type, bavail, bsize } = statfsSync(nearest);
  if (type === overlayfsMagic) missing.push(`a cache that is not on overlayfs, as ${cache} is: set WEFT_LAB_CACHE`);
  if (nearest !== cache && bavail * bsize < coldCacheGiB * 2 ** 30) {
    missing.push(`${coldCacheGiB} GiB free for ${cache}, or another WEFT_LAB_CACHE`);
  }
  return missing;
}

/** Changes nothing. */
export async function checkPrerequisites() {
  const missing = await missingPrerequisites();
  if (missing.length > 0) throw new LabError(`The lab needs:\n${missing.map((item) => `  - ${item}`).join("\n")}`);
}

export async function prepareMachine(morePackages: string[]) {
  const packages = [...hostPackages, ...morePackages];
  mkdirSync(cache, { recursive: true });
  for (const name of unloadedModules()) await run(["modprobe", name]);

  const { stdout } = await attempt(["dpkg-query", "-Wf", "${Package} ${db:Status-Status}\n", ...packages]);
  const absent = packages.filter((name) => !stdout.split("\n").includes(`${name} installed`));
  if (absent.length === 0) return;
  await step(`Installing ${absent.join(", ")}`, async () => {
    // An unrelated repository that is down fails the update; the install says whether that matters.
    await attempt(["apt-get", "update"]);
    await run(["apt-get", "install", "--yes", "--no-install-recommends", ...absent], {
      env: { DEBIAN_FRONTEND: "noninteractive" },
    });
  });
}
