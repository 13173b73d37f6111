import { defineConfig } from "vitest/config";

const minutes = 60_000;

const withoutLab = {
  setupFiles: "test/unit/seed.ts",
  unstubEnvs: true,
  // Loading Pulumi's SDK once for each file would take longer than the tests.
  isolate: false,
  testTimeout: minutes,
};

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          ...withoutLab,
          name: "unit",
          include: ["test/unit/**/*.test.ts"],
          setupFiles: [withoutLab.setupFiles, "test/unit/without-openssh.ts"],
        },
      },
      // Needs busybox, ansible-inventory, shellcheck, actionlint, ssh and sshd on the PATH.
      { test: { ...withoutLab, name: "tools", include: ["test/tools/**/*.test.ts"] } },
      // Needs upstream's manifests, in $WEFT_CALICO_MANIFESTS and $WEFT_CILIUM_MANIFESTS.
      { test: { ...withoutLab, name: "upstream", include: ["test/upstream/**/*.test.ts"] } },
      {
        test: {
          name: "e2e",
          include: ["test/e2e/**/*.test.ts"],
          globalSetup: "test/e2e/build-lab.ts",
          // There is one lab.
          fileParallelism: false,
          testTimeout: 10 * minutes,
          hookTimeout: 10 * minutes,
        },
      },
      {
        test: {
          name: "faults",
          include: ["test/faults/*.test.ts"],
          globalSetup: "test/e2e/build-lab.ts",
          fileParallelism: false,
          hookTimeout: 10 * minutes,
        },
      },
    ],
  },
});
