import assert from "node:assert/strict";
import { test } from "node:test";
import { kseg, ksegExits } from "../support/cli.js";
import { definitions, EARLIER, examplesOf, Stage } from "../support/examples.js";

const COMMANDS = (await definitions()).commands;

for (const words of [[], ...COMMANDS.map((command) => [command.name()])]) {
  const [name] = words;
  test(`${["kseg", ...words].join(" ")} --help has examples, and they run`, async (t) => {
    const examples = await examplesOf(words);
    assert.ok(examples.some((example) => example.startsWith(`kseg ${name ?? ""}`)));
    const stage = new Stage(t);
    for (const example of [EARLIER[name] ?? [], examples].flat()) {
      const { status, output } = await stage.run(example);
      assert.equal(status, 0, `${example}\n${output}`);
    }
  });
}

const withoutLastButOne = (word) => word.slice(0, -2) + word.slice(-1);

test("a mistyped command gets a suggestion", async () => {
  for (const name of COMMANDS.map((command) => command.name())) {
    const { stderr } = await ksegExits(2, [withoutLastButOne(name), "logs"]);
    assert.match(stderr, new RegExp(`Did you mean .*${name}\\b`));
  }
});

test("a mistyped flag gets a suggestion, in every command", async () => {
  for (const command of COMMANDS) {
    for (const { long } of [command.options.at(0), command.options.at(-1)].filter(Boolean)) {
      const { status, stderr } = await kseg([command.name(), "logs", `${long}x`]);
      assert.equal(status, command.name() === "dump-log" ? 1 : 2);
      assert.match(stderr, new RegExp(`did you mean .*${long}\\b`, "i"), `${command.name()} ${long}x`);
    }
  }
});
