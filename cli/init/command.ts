import { createRequire } from "node:module";
import { Option } from "commander";
import { command, withCluster } from "../command";
import type * as action from "./action";

const load = (): typeof action => createRequire(__filename)("./action") as typeof action;

const meanings = {
  healthy: "the project is ready",
  refused: "the arguments or the files are wrong, or the folder has a project; nothing was written",
  incomplete: "there is a project, but see the `lost` notes",
  unreachable: "the cluster could not be read; nothing was written",
};

const examples = `
A cluster that has a network:  weft init --kubeconfig ~/.kube/prod [inventory]
A new cluster:                 weft init --plugin NAME`;

export const initCommand = withCluster(command("init", "Make a Pulumi project in this folder.", meanings))
  .argument("[inventory]", "as for `weft import`")
  .option("--stack <name>", "the first stack's name", "prod")
  .addOption(new Option("--plugin <name>", "import nothing, and install this plugin").conflicts("helmRelease"))
  .option("--helm-release <name>", "adopt the network plugin of this Helm release")
  .addOption(new Option("--pipeline <service>", "add a pipeline").choices(["github", "gitlab"]))
  .option("--package <spec>", "depend on this git URL or file, in place of a copy of this Weft in vendor/")
  .option("--no-install", "do not run `npm install`")
  .addHelpText("after", examples)
  .action((inventory: string | undefined, options: action.InitOptions) => load().act(inventory, options));
