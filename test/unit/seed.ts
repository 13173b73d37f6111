import fc from "fast-check";

fc.configureGlobal({ seed: Number(process.env.WEFT_TEST_SEED ?? 1), numRuns: 200 });
