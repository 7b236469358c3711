// npm run trial:start-up -- [--release 4.4.0] [--first 1] [--count 20] [--workshop DIR]
// Prints one line of JSON for each seed, and exits with 1 unless the broker did what verify predicted every time.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { parseArgs } from "node:util";
import { LATEST } from "./support/releases.js";
import { runTrial } from "./support/start-up.js";

const { values } = parseArgs({
  options: {
    release: { type: "string", default: LATEST },
    first: { type: "string", default: "1" },
    count: { type: "string", default: "20" },
    // Keeps the pristine nodes for the next run, and the last broker's output.
    workshop: { type: "string" },
  },
});
const workshop = path.resolve(values.workshop ?? fs.mkdtempSync(path.join(os.tmpdir(), "kseg-start-up-")));
fs.mkdirSync(workshop, { recursive: true });

let agreedCount = 0;
for (let round = 0; round < Number(values.count); round++) {
  const trial = await runTrial(workshop, values.release, Number(values.first) + round);
  const agrees = trial.predicted.outcome === trial.observed.outcome;
  if (agrees) agreedCount++;
  console.log(JSON.stringify({ agrees, release: values.release, ...trial }));
}
console.error(`${agreedCount} of ${values.count} agree`);
if (values.workshop === undefined) fs.rmSync(workshop, { recursive: true });
process.exitCode = agreedCount === Number(values.count) ? 0 : 1;
