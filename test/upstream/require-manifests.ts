// The tests of Calico import this first. The end-to-end tests share manifests.ts, and can do without the folder.
import { manifestsFolder } from "./manifests";

if (!manifestsFolder) {
  throw new Error(
    "Set WEFT_CALICO_MANIFESTS to a folder that has Calico's manifests as VERSION/VARIANT.yaml, such as v3.32.1/calico.yaml. See docs/development/lab.md.",
  );
}
