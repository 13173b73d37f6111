import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { run } from "../process";

export interface Image {
  tags: string[];
  /** Folders, lowest first, each with a name of its own. */
  layers: string[];
  entrypoint?: string[];
}

/** Writes images in the format of `docker save`, with shared layers stored once. */
export async function writeImageArchive(archive: string, images: Image[]) {
  const work = `${archive}.parts`;
  mkdirSync(work, { recursive: true });
  const layerFile = (folder: string) => `${basename(folder)}.tar`;

  const digests = new Map<string, string>();
  for (const folder of new Set(images.flatMap((image) => image.layers))) {
    const file = join(work, layerFile(folder));
    await run(["tar", "--create", "--sort=name", "--mtime=@0", "--file", file, "--directory", folder, "."]);
    digests.set(folder, `sha256:${createHash("sha256").update(readFileSync(file)).digest("hex")}`);
  }

  const manifest = images.map(({ tags, layers, entrypoint }, index) => {
    const config = {
      architecture: "amd64",
      os: "linux",
      config: { Env: ["PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"], Entrypoint: entrypoint },
      rootfs: { type: "layers", diff_ids: layers.map((folder) => digests.get(folder)) },
    };
    writeFileSync(join(work, `${index}.json`), JSON.stringify(config));
    return { Config: `${index}.json`, RepoTags: tags, Layers: layers.map(layerFile) };
  });
  writeFileSync(join(work, "manifest.json"), JSON.stringify(manifest));
  await run(["tar", "--create", "--file", archive, "--directory", work, "."]);
  rmSync(work, { recursive: true });
}
