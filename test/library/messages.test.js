// The library's messages name its options, and the CLI has a flag for each of them.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { withFlagNames } from "#src/cli/flag-names.js";
import { definitions } from "../support/examples.js";

const SOURCE = new URL("../../src/", import.meta.url);

/** Each line of the library that is no comment, with backticks as a message shows them. */
const LINES = fs
  .readdirSync(SOURCE, { recursive: true })
  .filter((name) => name.endsWith(".ts") && !name.startsWith("cli/"))
  .flatMap((name) =>
    fs
      .readFileSync(new URL(name, SOURCE), "utf8")
      .split("\n")
      .filter((line) => !/^\s*(\/\/|\/?\*)/.test(line))
      .map((line) => `${name}: ${line.trim().replaceAll("\\`", "`")}`),
  );

/** Programs, and arguments of functions that no command calls. */
const WITHOUT_FLAG = ["df", "dmesg", "baseOffset", "entries", "producers"];

test("no message of the library names a flag, except in a command to paste", () => {
  const command = /(`kseg|`npm|`tar|kafka-[\w-]+\.sh) [^`]*/g;
  // Such as "--offset" or `--topic ${topic}`, from which a command is put together.
  const words = /["`](--[a-z-]+( [A-Z]+| \$\{.*?\})? ?)+["`]/g;
  const namesFlag = (line) => /(?<![\w-])--[a-z]/.test(line.replace(command, "").replace(words, ""));
  assert.deepEqual(LINES.filter(namesFlag), []);
});

test("the CLI shows each option that a message names as one of its flags", async () => {
  const flags = (await definitions()).commands.flatMap(({ options }) => options.map(({ long }) => long));
  const mentions = LINES.flatMap(
    (line) => line.replace(/\$\{.*?\}/g, "N").match(/`[a-z]\w+(\[".*?"\]|: (\{.*?\}|[^`\s]+))?`/g) ?? [],
  ).filter((mention) => !WITHOUT_FLAG.includes(mention.slice(1, -1)));
  assert.ok(mentions.length > 50);
  const isFlag = (mention) => flags.includes(withFlagNames({ problem: mention }).problem.split(" ")[0]);
  assert.deepEqual(
    mentions.filter((mention) => !isFlag(mention)),
    [],
  );
});
