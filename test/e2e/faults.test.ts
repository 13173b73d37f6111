// Two cases of `npm run test:faults`.
import { describe } from "vitest";
import { runCampaign } from "../faults/campaign";
import { drawCase } from "../faults/draw";
import { trials } from "../faults/trial";
import { inTurn } from "./rotation";

describe("faults", inTurn("faults"), () => runCampaign([drawCase(1, 7), drawCase(1, 8)], trials()));
