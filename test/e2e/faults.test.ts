// Two cases of `npm run test:faults`.
import { runCampaign } from "../faults/campaign";
import { drawCase } from "../faults/draw";

runCampaign([drawCase(1, 7), drawCase(1, 8)]);
