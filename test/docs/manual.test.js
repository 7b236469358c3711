// Runs the examples in README.md and docs/. Each `##` section starts afresh, with the kafka-4.4.0 fixture as `logs`.
//
// - In a code block, each line that starts with `kseg` is run, up to any pipe. It must exit with 0, or end in `# exits N`.
// - After `$ kseg`, the lines that follow must be its whole output instead. `...` stands for any text, or alone for any lines.
// - A `js` block is run as a module.
// - `<!-- scene: NAME -->` above a block first sets up other data: see scenes.js.
//
// `npm run transcripts` (KSEG_TRANSCRIPTS=rewrite) puts the whole output in the place of any that no longer matches.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { definitions, Stage } from "../support/examples.js";
import { anchorsOf, codeSpansOf, commandsOf, linksOf, sectionsOf } from "./markdown.js";
import { SCENES } from "./scenes.js";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const read = (name) => fs.readFileSync(path.join(ROOT, name), "utf8");
const PAGES = [
  "README.md",
  ...fs.readdirSync(path.join(ROOT, "docs"), { recursive: true }).map((name) => `docs/${name}`),
].filter((name) => name.endsWith(".md"));
const COMMANDS = (await definitions()).commands;
const SCRIPTS = JSON.parse(read("package.json")).scripts;

const squeezed = (text) =>
  text
    .split("\n")
    .map((line) => line.trim().replace(/\s+/g, " "))
    .filter(Boolean);

function isShownBy(shown, output) {
  const literal = (text) => text.replace(/[^\w ]/g, "\\$&");
  const patternOf = (line) => (line === "..." ? "(?:.*\n)*" : `${line.split("...").map(literal).join(".*")}\n`);
  const printed = squeezed(output).map((line) => `${line}\n`);
  return new RegExp(`^${squeezed(shown).map(patternOf).join("")}$`).test(printed.join(""));
}

async function runCommand(stage, page, { line, shown }) {
  const { status, output } = await stage.run(line);
  if (shown === undefined) {
    const [, exit = 0] = /# exits (\d+)/.exec(line) ?? [];
    assert.equal(status, Number(exit), `${line}\nexits with ${status}\n${output}`);
  } else if (!isShownBy(shown, output)) {
    assert.equal(process.env.KSEG_TRANSCRIPTS, "rewrite", `${line}\ndoes not print\n${shown}but\n${output}`);
    const recorded = read(page).replace(`$ ${line}\n${shown}`, () => `$ ${line}\n${output}`);
    fs.writeFileSync(path.join(ROOT, page), recorded);
  }
}

function runModule(stage, source) {
  const link = path.join(stage.root, "node_modules/kseg");
  fs.mkdirSync(path.dirname(link), { recursive: true });
  if (!fs.existsSync(link)) fs.symlinkSync(ROOT, link);
  const input = source.replace(/"([\w/.-]+)"/g, (_, name) => JSON.stringify(stage.provide(name)));
  const { status, stderr } = spawnSync(process.execPath, ["--input-type=module"], { input, encoding: "utf8" });
  assert.deepEqual({ status, stderr }, { status: 0, stderr: "" }, `${source}\n${stderr}`);
}

const isExample = (block) => block.language === "js" || commandsOf(block).length > 0;

for (const page of PAGES) {
  const text = read(page);

  for (const { heading, blocks } of sectionsOf(text).filter(({ blocks }) => blocks.some(isExample))) {
    test(`${page}: the examples under ${heading} work`, async (t) => {
      const stage = new Stage(t);
      for (const block of blocks) {
        if (block.scene) await SCENES[block.scene](stage);
        if (block.language === "js") runModule(stage, block.body);
        for (const command of commandsOf(block)) await runCommand(stage, page, command);
      }
    });
  }

  test(`${page}: links lead somewhere, and the commands, flags and scripts that it names exist`, () => {
    for (const link of linksOf(text).filter((target) => !/^https?:/.test(target))) {
      const [name, anchor] = link.split("#");
      const target = name ? path.join(path.dirname(page), name) : page;
      assert.ok(fs.existsSync(path.join(ROOT, target)), link);
      if (anchor) assert.ok(anchorsOf(read(target)).includes(anchor), link);
    }
    for (const span of codeSpansOf(text)) {
      const [, name] = /^kseg ([a-z][\w-]*)/.exec(span) ?? [];
      if (!name) continue;
      const command = COMMANDS.find((each) => [each.name(), ...each.aliases()].includes(name));
      assert.ok(command, span);
      const flags = ["--help", ...command.options.map(({ long }) => long)];
      for (const flag of span.match(/(?<= )--[\w-]+/g) ?? []) assert.ok(flags.includes(flag), span);
    }
    for (const [line, script] of text.matchAll(/npm run (?:-s )?([\w:-]+)/g)) assert.ok(script in SCRIPTS, line);
  });
}
