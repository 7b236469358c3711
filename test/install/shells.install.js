// What kseg prints as a command, each shell must read back as the words that were meant.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { shellWord } from "#src/text.js";
import { kseg } from "../support/cli.js";
import { restoreFixture } from "../support/fixtures.js";
import { filesOf, flipBit, scratchDirectory } from "../support/logs.js";
import { FIXTURE, run } from "./support.js";

// The interactive bash is the one that expands `!`.
const SHELLS = { bash: ["--norc"], "bash -i": ["--norc", "-i"], zsh: ["-f"], fish: ["--no-config"], dash: [] };

const AWKWARD = [
  "x\\'; echo hi",
  "a\\",
  "%self",
  "=ls",
  "~",
  "{a,b}",
  "(echo hi)",
  "$(echo hi)",
  "`echo hi`",
  "!!",
  "#",
  "",
];
const PARTS = [...AWKWARD, ..." '\"\\\n\r\t\x1b\x7f\u009b\u202e\uf600é😀*?[]<>|&;%^-7"];

/** For each line, the words that the shell gives the program at its start. */
function readBack(t, shell, lines) {
  const cwd = scratchDirectory(t);
  const script = lines.map((line) => `printf '%s\\000' ${line}; printf '\\001'\n`).join("");
  fs.writeFileSync(path.join(cwd, "script"), script);
  const start = [shell.split(" ")[0], ...SHELLS[shell], shell === "bash -i" ? "< script" : "script"].join(" ");
  const { stdout } = run("sh", ["-c", start], { cwd, env: { HOME: cwd, LC_ALL: "C.UTF-8" } });
  return stdout
    .split("\x01")
    .slice(0, -1)
    .map((words) => words.split("\0").slice(0, -1));
}

/** Every `kseg` command that is printed on a line of its own about a damaged log directory. */
async function adviceAbout(logs) {
  const [orders, payments] = [path.join(logs, "orders-0"), path.join(logs, "payments-0")];
  const intact = restoreFixture(FIXTURE, `${logs}-intact`);
  const runs = [
    ["stats", logs],
    ["explain", payments, "--config", "cleanup.policy=compact"],
    ["compact", payments],
    ["set-aside", orders, "--to", `${logs}-aside`],
    ["truncate", orders, "--after", 200, "--backup", `${logs}-backup`, "--execute"],
    ["diff", orders, path.join(intact, "orders-1")],
    () => flipBit(filesOf(orders)[0], 100),
    ["verify", logs],
    ["lookup", orders, "--offset", 0],
    ["cluster", logs, "--deep"],
  ];
  const commands = [];
  for (const args of runs) {
    if (!Array.isArray(args)) args();
    else {
      const { stdout } = await kseg(args);
      const printed = stdout.match(/(?<=^ +(\$ )?|: +)kseg [a-z-]+ [/'].*/gm);
      assert.ok(printed, `kseg ${args[0]} printed no command:\n${stdout}`);
      commands.push(...printed);
    }
  }
  return commands;
}

for (const shell of Object.keys(SHELLS)) {
  test(`${shell} reads back any word`, (t) => {
    const mixed = fc.sample(fc.string({ unit: fc.constantFrom(...PARTS), maxLength: 6 }), { seed: 1, numRuns: 400 });
    const words = [...PARTS, ...mixed];
    assert.deepEqual(readBack(t, shell, words.map(shellWord)).flat(), words);
  });

  test(`${shell} reads the same advice about a directory with an awkward name as about a plain one`, async (t) => {
    t.mock.method(Date, "now", () => 1_800_000_000_000);
    const scratch = scratchDirectory(t);
    const names = ["plain-name", `${AWKWARD.join(" ")}\n\x1b"`];
    const read = [];
    for (const name of names) {
      read.push(readBack(t, shell, await adviceAbout(restoreFixture(FIXTURE, path.join(scratch, name, "logs")))));
    }
    const renamed = read[0].map((words) => words.map((word) => word.replace(names[0], () => names[1])));
    assert.deepEqual(read[1], renamed);
  });

  test(`in ${shell}, a plan's command carries out the plan wherever -- stood`, async (t) => {
    const cases = [
      (partition) => ["erase", partition, "--key", "--", "--key", "key-3"],
      (partition) => ["erase", "--key", AWKWARD[0], "--key", "key-3", "--", partition],
      (partition) => ["erase", "--key", "--", "--key", "key-3", "--", partition],
    ];
    for (const argsFor of cases) {
      const logs = restoreFixture(FIXTURE, path.join(scratchDirectory(t), "logs"));
      const [name, ...given] = argsFor(path.join(logs, "accounts-0"));
      const { command } = JSON.parse((await kseg([name, "--json", ...given])).stdout);
      const [[, ...args]] = readBack(t, shell, [command]);
      assert.deepEqual(args.slice(-given.length), given);
      assert.equal(JSON.parse((await kseg(args)).stdout).partitions[0].outcome, "done");
    }
  });
}
