// Stops every writing command anywhere. KSEG_SWEEP=full, as in `npm run sweep`, samples less, and =exhaustive not at all.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { buildProgram } from "#src/cli/program.js";
import { Terminal } from "#src/cli/terminal.js";
import { SCENARIOS } from "./support/scenarios.js";
import { EFFORTS, Sweep } from "./support/sweep.js";
import { modesOf, trialOf } from "./support/trials.js";

const effort = process.env.KSEG_SWEEP ?? "quick";
const totals = {};

test("every command that writes is swept in each way that it can write", async () => {
  const sink = { write() {} };
  const { commands } = await buildProgram(new Terminal({ stdout: sink, stderr: sink }, []));
  const modes = { "--execute": "in place", "--backup": "backup", "--output": "output" };
  const needed = commands.flatMap((command) =>
    command.options.flatMap(({ long }) => (long in modes ? [`${command.name()}, ${modes[long]}`] : [])),
  );
  const swept = SCENARIOS.flatMap((scenario) =>
    modesOf(scenario).map((mode) => (mode === "undo" ? "undo, in place" : `${scenario.args[0]}, ${mode}`)),
  );
  assert.deepEqual(new Set(swept), new Set(needed), "add a scenario to test/crash/support/scenarios.js");
});

for (const scenario of SCENARIOS) {
  for (const mode of modesOf(scenario)) {
    test(`${scenario.name}: ${mode}`, async () => {
      const { counts, judged } = await new Sweep(await trialOf(scenario, mode), EFFORTS[effort]).run();
      assert.ok(judged.size > 1, "the command changes something");
      if (scenario.shows && mode === "in place") {
        const names = [...judged.keys()].flatMap((listing) => Object.keys(JSON.parse(listing)));
        assert.ok(
          names.some((name) => scenario.shows.test(name)),
          `a file like ${scenario.shows} appears`,
        );
      }
      for (const row of [mode === "undo" ? mode : scenario.args[0], "all"]) {
        totals[row] ??= {};
        for (const [name, count] of Object.entries({ trials: 1, ...counts }))
          totals[row][name] = (totals[row][name] ?? 0) + count;
      }
    });
  }
}

after(() => {
  const { all, ...commands } = totals;
  if (effort !== "quick") console.table({ ...commands, all });
});
