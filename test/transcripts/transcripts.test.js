// Runs each .txt file here on an empty twin of the disk, at the clock of the fixture that it copied last.
//
//   % fixture kafka-4.4.0 logs    a set-up line: see SET_UP
//   $ kseg verify logs            a command, followed by
//     what it printed             its standard output, indented
//   ! what it remarked            its standard error
//   exit 1                        and its exit code
//
// Any other line is a comment. In output, [..] stands for text that differs from one machine to another.
// `npm run transcripts` (KSEG_TRANSCRIPTS=rewrite) records the output anew: read the diff before you commit it.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { MemoryDisk } from "../crash/support/memory-disk.js";
import { BROKER, fill, readFile, writeFile } from "../crash/support/trees.js";
import { kseg } from "../support/cli.js";
import { argumentsOf, definitions } from "../support/examples.js";
import { fixturePath, manifest, restoreFixture } from "../support/fixtures.js";

const WORKING_DIRECTORY = "/data";
const FREE_BYTES = 20 * 2 ** 30;
const NAMES = fs.readdirSync(new URL(".", import.meta.url)).filter((name) => name.endsWith(".txt"));

const SET_UP = {
  /** Copies a fixture's log directory, and its `server.properties`. */
  fixture(stage, name, directory) {
    fill(stage.disk, `${WORKING_DIRECTORY}/${directory}`, (scratch) => restoreFixture(name, scratch));
    writeFile(stage.disk, "server.properties", fs.readFileSync(fixturePath(name, "server.properties")));
    stage.disk.leaveFree(WORKING_DIRECTORY, FREE_BYTES);
    stage.now = manifest(name).now;
  },
  /** Makes another log directory of the same node. */
  sibling({ disk }, logs, directory) {
    disk.makeDirectory(directory, disk.stat(logs));
    writeFile(
      disk,
      `${directory}/meta.properties`,
      String(readFile(disk, `${logs}/meta.properties`)).replace(/(?<=directory\.id=).{4}/, "Next"),
    );
  },
  /** Inverts the lowest bit of a byte. */
  flip({ disk }, file, position) {
    const bytes = Buffer.from(readFile(disk, file));
    bytes.writeUInt8(bytes[position] ^ 1, Number(position));
    writeFile(disk, file, bytes);
  },
  /** Cuts a file, or fills it up with zeros. */
  resize: ({ disk }, file, size) => writeFile(disk, file, Buffer.concat([readFile(disk, file)], Number(size))),
  remove: ({ disk }, file) => disk.unlink(file),
  mkdir: ({ disk }, directory) => disk.makeDirectory(directory, { ...BROKER, mode: 0o755 }),
  /** Holds a log directory's lock, as a running broker does. */
  lock({ disk }, directory) {
    writeFile(disk, `${directory}/.lock`, "");
    assert.ok(disk.tryLock(`${directory}/.lock`, "exclusive"));
  },
};

const linesOf = (text, prefix) =>
  text === ""
    ? []
    : text
        .replace(/\n$/, "")
        .split("\n")
        .map((line) => (line === "" ? prefix.trim() : prefix + line));

function matches(recorded, line) {
  const parts = recorded.split("[..]").map((part) => part.replace(/[^\w ]/g, "\\$&"));
  return new RegExp(`^${parts.join(".*")}$`).test(line);
}

/** Gives the transcript as it is today. A recorded line with a [..] stays for as long as it matches. */
async function replay(transcript, stage) {
  const replayed = [];
  for (const [, line, recorded = ""] of transcript.matchAll(/^(.*)\n((?:(?:[ !].*)?\n)*exit \d+\n)?/gm)) {
    replayed.push(line);
    if (line.startsWith("% ")) {
      const [name, ...words] = argumentsOf(line);
      SET_UP[name](stage, ...words);
    } else if (line.startsWith("$ ")) {
      const { status, stdout, stderr } = await kseg(argumentsOf(line.slice(2)), { disk: stage.disk });
      const patterns = recorded.split("\n").filter((each) => each.includes("[..]"));
      for (const printed of [...linesOf(stdout, "  "), ...linesOf(stderr, "! ")])
        replayed.push(patterns.find((pattern) => matches(pattern, printed)) ?? printed);
      replayed.push(`exit ${status}`);
    }
  }
  return `${replayed.join("\n")}\n`;
}

for (const name of NAMES) {
  test(name, async (t) => {
    const stage = { disk: new MemoryDisk(), now: 0 };
    SET_UP.mkdir(stage, WORKING_DIRECTORY);
    t.mock.method(process, "cwd", () => WORKING_DIRECTORY);
    t.mock.method(Date, "now", () => stage.now);
    const file = new URL(name, import.meta.url);
    const transcript = fs.readFileSync(file, "utf8");
    const replayed = await replay(transcript, stage);
    if (process.env.KSEG_TRANSCRIPTS === "rewrite") fs.writeFileSync(file, replayed);
    else assert.equal(replayed, transcript);
  });
}

test("every command has a transcript", async () => {
  const expected = (await definitions()).commands.map((command) => `${command.name()}.txt`);
  assert.deepEqual(
    expected.filter((name) => !NAMES.includes(name)),
    [],
  );
});
