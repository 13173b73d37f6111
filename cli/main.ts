import { Command, type CommanderError } from "commander";
import { version } from "#package";
import { checkCommand } from "./check/command";
import { exitCodes } from "./exit";
import { imagesCommand } from "./images/command";
import { importCommand } from "./import/command";
import { initCommand } from "./init/command";
import { planCommand } from "./plan/command";
import { statusCommand } from "./status/command";

const commands = [initCommand, importCommand, planCommand, statusCommand, checkCommand, imagesCommand];

/** Commander ends a wrong call with 1, which here means a faulty network. */
function exit({ exitCode }: CommanderError): never {
  process.exit(exitCode === 0 ? 0 : exitCodes.refused);
}

const program = new Command("weft").description("What Pulumi has no verb for. No command repairs anything.");
program.version(version).exitOverride(exit);
for (const command of commands) program.addCommand(command.exitOverride(exit));
void program.parseAsync();
