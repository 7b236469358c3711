// Runs the examples of the help and the manual in a scratch directory, on copies of the kafka-4.4.0 fixture.

import fs from "node:fs";
import path from "node:path";
import { buildProgram } from "#src/cli/program.js";
import { kseg } from "./cli.js";
import { fixturePath, manifest, restoreFixture } from "./fixtures.js";
import { scratchDirectory } from "./logs.js";
import { REGISTRY_LOGS } from "./registry.js";

const FIXTURE = "kafka-4.4.0";
const LOG_DIRECTORY = /^(logs|\/var\/lib\/kafka(\/data)?|\/disk\d\/kafka)(?=\/|$)/;

/** The command definitions, wired to no terminal. */
export const definitions = () =>
  buildProgram({ environment: { stdout: {}, stderr: {} }, out: { text() {} }, configure() {}, writeError() {} });

/** What a command's examples take to have happened. */
export const EARLIER = { undo: "kseg recompress logs --topic orders --codec zstd --execute --backup /mnt/backup" };

/** The examples in the help of `kseg WORDS`. */
export async function examplesOf(words) {
  const { stdout, stderr } = await kseg([...words, "--help"]);
  const [, section = ""] = (stdout + stderr).split("\nExamples:\n");
  return Array.from(section.matchAll(/^ {2}(kseg .*)$/gm), ([, example]) => example);
}

/** The words that a shell would hand to kseg, up to a pipe, a redirection or a comment. */
export function argumentsOf(example) {
  const words = example.match(/(?:'[^']*'|"[^"]*"|[^\s'"])+/g);
  const end = words.findIndex((word) => /^([|&;#]|2?>)/.test(word));
  return words.slice(1, end < 0 ? undefined : end).map((word) => word.replace(/(['"])(.*?)\1/g, "$2"));
}

/** For an empty log directory of the fixture's node. */
function writeSiblingIdentity(file) {
  const identity = fs.readFileSync(fixturePath(FIXTURE, "logs", "meta.properties"), "utf8");
  fs.writeFileSync(file, identity.replace(/(?<=directory\.id=).{4}/, "Next"));
}

/** The working directory of one test, which also stands in for `/`. Its clock is the fixture's. */
export class Stage {
  constructor(t) {
    this.root = fs.realpathSync(scratchDirectory(t));
    const before = process.cwd();
    process.chdir(this.root);
    t.after(() => process.chdir(before));
    this.now = manifest(FIXTURE).now;
    t.mock.method(Date, "now", () => this.now);
  }

  /** Gives the exit code and the output. */
  async run(example) {
    const args = this.argumentsOf(example);
    const { status, stdout, stderr } = await kseg(args, this.disk && { disk: this.disk });
    const [, file] = / > (\S+)/.exec(example) ?? [];
    if (file) {
      fs.mkdirSync(path.dirname(path.join(this.root, file)), { recursive: true });
      fs.writeFileSync(path.join(this.root, file), stdout);
    }
    return { status, output: ((file ? "" : stdout) + stderr).replaceAll(this.root, "") };
  }

  /** With the data that they name supplied. */
  argumentsOf(example) {
    return argumentsOf(example).map((word) => word.replace(/[^=,]+/g, (name) => this.provide(name)));
  }

  /** Supplies the data that `name` stands for, if any. Returns the name to use, which never leads off the stage. */
  provide(name) {
    const supply = (place, write) => {
      const target = path.join(this.root, place);
      if (fs.existsSync(target)) return;
      fs.mkdirSync(path.dirname(target), { recursive: true });
      write(target);
    };
    const copyOf = (source) => (target) => fs.cpSync(source, target, { recursive: true });
    const [logDirectory] = LOG_DIRECTORY.exec(name) ?? [];
    const [first] = path.normalize(name).split("/");
    if (logDirectory) supply(logDirectory, (target) => restoreFixture(FIXTURE, target));
    else if (name === "/mnt/old-broker") supply(name, (target) => restoreFixture("kafka-2.1.1", target));
    else if (name === "/new-disk/kafka") supply(`${name}/meta.properties`, writeSiblingIdentity);
    else if (first in manifest(FIXTURE).partitions) supply(first, copyOf(fixturePath(FIXTURE, "logs", first)));
    else if (/^\w+-0$/.test(first) && fs.existsSync(path.join(REGISTRY_LOGS, first)))
      supply(first, copyOf(path.join(REGISTRY_LOGS, first)));
    else if (name.endsWith("server.properties")) {
      supply(name, copyOf(fixturePath(FIXTURE, "server.properties")));
      supply("logs", (target) => restoreFixture(FIXTURE, target));
    }
    return path.isAbsolute(name) ? path.join(this.root, name) : name;
  }
}
