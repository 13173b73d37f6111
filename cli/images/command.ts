import { createRequire } from "node:module";
import { Option } from "commander";
import { command } from "../command";
import type * as action from "./action";

const load = (): typeof action => createRequire(__filename)("./action") as typeof action;

const meanings = {
  healthy: "the list is whole",
  refused: "the arguments or the stack's settings are wrong",
  incomplete: "a setting that may change the list is encrypted, or in an ESC environment",
  unreachable: "the cluster, which decides the default versions, could not be asked",
};

const format = `
Prints "image SOURCE EXPECTED" for each image and "plugin NAME VERSION" for each
Pulumi plugin. Notes go to standard error. It needs neither Pulumi nor
the stack's passphrase.`;

export const imagesCommand = command("images", "List the images and Pulumi plugins that a stack needs.", meanings)
  .addOption(new Option("--stack <name>", "default: $PULUMI_STACK, then the only one").conflicts("configFile"))
  .option("--config-file <file>", "a stack file, in place of --stack")
  .option("--kubeconfig <file>", "default: the stack's")
  .option("--context <name>", "default: the stack's")
  .addOption(
    new Option("--kubernetes <version>", "read no cluster: the list is for a new one of this version").conflicts([
      "kubeconfig",
      "context",
    ]),
  )
  .addHelpText("after", format)
  .action((options: action.ImagesOptions) => load().act(options));
