import { runCampaign } from "./campaign";
import { chosenCases } from "./draw";
import { trials } from "./trial";

runCampaign(chosenCases(process.env), trials());
