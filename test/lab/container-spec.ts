import { join } from "node:path";
import { boundingCapabilities } from "./prerequisites";
import type { LabNode } from "./topology";

/** Folders of /var/lib that live on the machine's disk, because overlays do not stack. */
const diskFolders = ["containerd", "kubelet"];

/** In the order of their bits. */
const capabilityNames = `CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE
  NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE
  SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL
  SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE`.split(
  /\s+/,
);

const mount = (type: string, destination: string, ...options: string[]) => ({
  type,
  source: type,
  destination,
  options,
});

/** A node's OCI runtime configuration. It gets every capability that this process has, since it runs privileged pods. */
export function containerSpec(node: LabNode, bundle: string) {
  const held = boundingCapabilities();
  const capabilities = capabilityNames.filter((_, bit) => (held >> BigInt(bit)) & 1n).map((name) => `CAP_${name}`);
  return {
    ociVersion: "1.0.2",
    hostname: node.name,
    root: { path: "root" },
    process: {
      // The kubelet needs shared mounts and a /dev/kmsg, and must not read the machine's kernel log.
      args: ["/bin/sh", "-c", "mount --make-rshared / && ln -s null /dev/kmsg && exec /sbin/init"],
      cwd: "/",
      env: ["PATH=/usr/sbin:/usr/bin:/sbin:/bin", "container=weft-lab"],
      user: { uid: 0, gid: 0 },
      capabilities: { bounding: capabilities, effective: capabilities, permitted: capabilities },
    },
    mounts: [
      mount("proc", "/proc"),
      mount("sysfs", "/sys", "ro"),
      mount("cgroup", "/sys/fs/cgroup", "rw"),
      mount("tmpfs", "/run", "mode=755"),
      mount("tmpfs", "/dev", "mode=755"),
      mount("tmpfs", "/dev/shm"),
      mount("devpts", "/dev/pts", "newinstance", "ptmxmode=0666", "mode=0620", "gid=5"),
      ...diskFolders.map((name) => ({ ...mount("bind", `/var/lib/${name}`, "rbind"), source: join(bundle, name) })),
    ],
    linux: {
      cgroupsPath: `/${node.namespace}`,
      resources: { devices: [{ allow: true, access: "rwm" }] },
      namespaces: [
        ...["pid", "ipc", "uts", "mount", "cgroup"].map((type) => ({ type })),
        { type: "network", path: `/run/netns/${node.namespace}` },
      ],
    },
  };
}
