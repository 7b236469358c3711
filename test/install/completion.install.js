// Each script in its real shell. bash and zsh complete only on a terminal, which script(1) provides.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { ksegExits } from "../support/cli.js";
import { scratchDirectory } from "../support/logs.js";
import { run } from "./support.js";

/** What is typed, and what its last word becomes, among the entries `logs/`, `local.properties` and `server.properties`. */
const CASES = [
  ["recom", "recompress"],
  ["--vers", "--version"],
  ["recompress --cod", "--codec"],
  ["recompress logs --codec zs", "zstd"],
  ["recompress logs --codec=sn", "--codec=snappy"],
  ["compact-dir logs --include-a", "--include-active"],
  ["compact log", "logs"],
  ["compact --execute log", "logs"],
  ["compact logs --backup lo", "logs"],
  ["compact logs --broker-config ser", "server.properties"],
  ["compact logs --topic ser", "ser"],
  ["verify logs --include-a", "--include-a"],
  ["dump-log --print-d", "--print-data-log"],
  ["dump-log --files ser", "server.properties"],
  ["completion f", "fish"],
  ["help looku", "lookup"],
];

function typeInto(shell, setUp, cwd) {
  const lines = [setUp, 'kseg() { for last; do :; done; echo "$last" >> .completed; }'];
  fs.writeFileSync(
    path.join(cwd, ".keys"),
    [...lines, ...CASES.map(([typed]) => `kseg ${typed}\t`), "exit\n"].join("\n"),
  );
  run("sh", ["-c", `script -qec '${shell}' /dev/null < .keys`], { cwd, env: { TERM: "xterm", HOME: cwd } });
  return fs.readFileSync(path.join(cwd, ".completed"), "utf8").trim().split("\n");
}

function askFish(cwd) {
  return CASES.map(([typed]) => {
    const script = `source _kseg; complete --do-complete 'kseg ${typed}'`;
    const { stdout, stderr } = run("fish", ["--no-config", "-c", script], { cwd, env: { HOME: cwd } });
    assert.equal(stderr, "");
    const last = typed.split(" ").at(-1);
    // It also offers looser matches, which it uses only when no word starts with what was typed.
    const offered = stdout.split("\n").map((line) => line.split("\t")[0]);
    return [...new Set(offered.filter((word) => word.startsWith(last)))].join() || last;
  });
}

const ZSH = "zsh --no-rcs -i";
const WAYS = [
  ["bash", "sourced", (cwd) => typeInto("bash --norc -i", "source ./_kseg", cwd)],
  ["zsh", "sourced", (cwd) => typeInto(ZSH, "autoload compinit; compinit -u -D; source ./_kseg", cwd)],
  ["zsh", "from fpath", (cwd) => typeInto(ZSH, "fpath+=$PWD; autoload compinit; compinit -u -D", cwd)],
  ["fish", "sourced", askFish],
];

for (const [shell, how, complete] of WAYS) {
  test(`${shell} completes commands, flags, choices and paths, with the script ${how}`, async (t) => {
    const cwd = scratchDirectory(t);
    fs.mkdirSync(path.join(cwd, "logs"));
    for (const name of ["local.properties", "server.properties"]) fs.writeFileSync(path.join(cwd, name), "");
    fs.writeFileSync(path.join(cwd, "_kseg"), (await ksegExits(0, ["completion", shell])).stdout);
    assert.deepEqual(
      complete(cwd).map((word, index) => [CASES[index][0], word.replace(/[/=]$/, "")]),
      CASES,
    );
  });
}
