// Images that are Ready but wrong. Each is a layer of shell scripts on an image that the nodes have, so the archive
// holds none of that image's layers and the lab's cached store stays as it is.
import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { tools } from "../../lab/build/conda";
import { flanneld } from "../../lab/build/go";
import { imageNames } from "../../lab/build/images";
import { install } from "../../lab/build/layers";
import { importImages, on } from "../../lab/machine";
import { run } from "../../lab/process";
import { versions } from "../../lab/versions";
import { scratch } from "../harness";
import { nodes, w1 } from "../rollout/agents";
import { type Change, type Fault, withWrongImage } from "./catalogue";

const agents = {
  "kube-proxy": {
    image: imageNames.kubeProxy,
    program: "usr/local/bin/kube-proxy",
    built: () => join(tools.directory, "bin/kube-proxy"),
  },
  flannel: {
    image: imageNames.flannel,
    program: "opt/bin/flanneld",
    built: () => join(flanneld.directory, "flanneld"),
  },
};

/** A wrong image's name, and the settings that choose it. Flannel's section takes only a version. */
export function wrongImageOf(change: Change) {
  const number = 100 + withWrongImage.findIndex(({ name }) => name === change.name);
  if (change.agent === "kube-proxy") {
    const image = `lab.invalid/kube-proxy-${number}:v${versions.kubernetes}`;
    return { name: image, settings: { image } };
  }
  const version = versions.flannel.replace(/\d+$/, String(number));
  return { name: imageNames.flannel.replace(versions.flannel, version), settings: { version } };
}

/** The wrapper hides the program, so a layer below it has a copy here. */
const realProgram = "opt/real/agent";

const wrapper = ({ before = "", beside = ":", after = "", withoutFlag = "" }: Fault) => `#!/bin/sh
for word; do shift; [ "$word" = "${withoutFlag}" ] || set -- "$@" "$word"; done
trap 'kill $agent' TERM
${before}
(${beside}) &
fault=$!
/${realProgram} "$@" &
agent=$!
wait $agent
kill $fault 2>/dev/null
${after}
wait $agent
`;

const filtering = (filter: string) => `#!/bin/sh
{ ${filter}; } | /usr/sbin/iptables-restore "$@"
`;

export async function loadWrongImages(changes: Change[]) {
  const layout = scratch();
  mkdirSync(join(layout, "blobs/sha256"), { recursive: true });

  function blob(mediaType: string, content: Buffer | string) {
    const hash = createHash("sha256").update(content).digest("hex");
    writeFileSync(join(layout, "blobs/sha256", hash), content);
    return { mediaType, digest: `sha256:${hash}`, size: Buffer.byteLength(content) };
  }

  async function layerOf(folder: string) {
    await run(["tar", "--create", "--file", `${folder}.tar`, "--directory", folder, "."]);
    return blob("application/vnd.docker.image.rootfs.diff.tar", readFileSync(`${folder}.tar`));
  }

  function scriptLayer(scripts: Record<string, string>) {
    const folder = scratch();
    for (const [path, text] of Object.entries(scripts)) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      writeFileSync(join(folder, path), text, { mode: 0o755 });
    }
    return layerOf(folder);
  }

  const ctr = (args: string) => on(w1, `ctr --namespace k8s.io ${args}`);
  const content = async (digest: string) => JSON.parse(await ctr(`content get ${digest}`));

  const manifests = [];
  for (const [agent, { image, program, built }] of Object.entries(agents)) {
    const wanted = changes.filter((change) => change.agent === agent && change.image);
    if (wanted.length === 0) continue;
    const base = await content(/sha256:\w+/.exec(await ctr(`images list name==${image}`))![0]);
    const config = await content(base.config.digest);
    const copy = scratch();
    await install(built(), join(copy, realProgram));
    const real = await layerOf(copy);

    for (const change of wanted) {
      const { filter, ...rest } = change.image!;
      const isWrapped = Object.keys(rest).length > 0;
      const scripts = await scriptLayer({
        ...(isWrapped && { [program]: wrapper(rest) }),
        // This folder comes first on the PATH.
        ...(filter && { "usr/local/bin/iptables-restore": filtering(filter) }),
      });
      const added = isWrapped ? [real, scripts] : [scripts];
      const rootfs = { type: "layers", diff_ids: [...config.rootfs.diff_ids, ...added.map(({ digest }) => digest)] };
      const manifest = {
        ...base,
        config: blob(base.config.mediaType, JSON.stringify({ ...config, rootfs })),
        layers: [...base.layers, ...added],
      };
      const annotations = { "io.containerd.image.name": wrongImageOf(change).name };
      manifests.push({ ...blob(base.mediaType, JSON.stringify(manifest)), annotations });
    }
  }
  if (manifests.length === 0) return;

  writeFileSync(join(layout, "oci-layout"), JSON.stringify({ imageLayoutVersion: "1.0.0" }));
  writeFileSync(join(layout, "index.json"), JSON.stringify({ schemaVersion: 2, manifests }));
  await run(["tar", "--create", "--file", `${layout}.tar`, "--directory", layout, "oci-layout", "index.json", "blobs"]);
  await Promise.all(nodes.map((node) => importImages(node, `${layout}.tar`)));
}
