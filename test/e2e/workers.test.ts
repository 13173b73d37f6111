import { beforeAll, describe } from "vitest";
import { useLab } from "./harness";
import { joins } from "./workers/joins";
import { prepareMachines } from "./workers/machines";
import { recoveries } from "./workers/recoveries";
import { removals } from "./workers/removals";

useLab("--workers", "4");
beforeAll(prepareMachines);

describe("joins", joins);
describe("removals", removals);
describe("recoveries", recoveries);
