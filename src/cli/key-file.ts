/**
 * `--keys-from`: a text file with one key on each line, written as for `--key`. A line that could mean two different keys is
 * refused, since a wrong guess would leave records that were to be erased.
 */

import { KsegError, plural } from "../text.js";
import { load } from "./load.js";
import type { Terminal } from "./terminal.js";
import { parseBytes } from "./values.js";

export interface KeyFlags {
  readonly key?: readonly Buffer[];
  readonly keysFrom?: readonly string[];
}

const MAX_FILE_BYTES = 64 * 2 ** 20;
const LITERAL = "text:";

const AMBIGUITIES: readonly [RegExp, string][] = [
  [/\t/, "has a tab, as if the file had several columns"],
  [/[\p{Cc}\u200b\ufeff]/u, "has an invisible character"],
  [/^\s|\s$/, "begins or ends with a space"],
  [/^(["']).*\1$/s, "is in quotes"],
  [/^[,;]|[,;]$/, "begins or ends with a separator"],
  [/^(?=[a-z]*[A-Z])([hH][eE][xX]|[bB][aA][sS][eE]64|[tT][eE][xX][tT]):/, "has a prefix in capital letters"],
];

const invalid = (file: string, problem: string, remedy?: string) =>
  new KsegError("usage", { code: "invalid-value", file, problem, remedy });

/** Those of `--key` and of `--keys-from` together. Undefined if neither is given. */
export function keysOf(terminal: Terminal, { key, keysFrom }: KeyFlags): readonly Buffer[] | undefined {
  if (!keysFrom) return key;
  return (key ?? []).concat(...keysFrom.map((path) => readKeys(terminal, path)));
}

function readKeys(terminal: Terminal, path: string): Buffer[] {
  const file = path === "-" ? "standard input" : path;
  const lines = readText(path, file).split(/\r\n|\r|\n/);
  const keys = lines.flatMap((line, slot) => (line.trim() === "" ? [] : parseLine(line, file, slot + 1)));
  if (keys.length === 0) throw invalid(file, "it holds no key", "write one key on each line");
  // A heading or a second column cannot be told from a key, but shows here.
  const first = lines.find((line) => line.trim() !== "") ?? "";
  terminal.remark(`Read ${plural(keys.length, "key")} from ${file}. The first is ${excerpt(first)}.`);
  return keys;
}

const excerpt = (line: string): string => JSON.stringify(line.length > 60 ? `${line.slice(0, 60)}...` : line);

function parseLine(line: string, file: string, number: number): Buffer {
  if (line.startsWith(LITERAL)) return Buffer.from(line.slice(LITERAL.length));
  const [, ambiguity] = AMBIGUITIES.find(([pattern]) => pattern.test(line)) ?? [];
  if (ambiguity) {
    const remedy = `leave only the key on the line; if the key really looks like this, begin the line with ${LITERAL}`;
    throw invalid(file, `line ${number}, ${excerpt(line)}, ${ambiguity}`, remedy);
  }
  try {
    return parseBytes(line);
  } catch (error) {
    throw error instanceof KsegError ? invalid(file, `line ${number}: ${error.problem}`, error.remedy) : error;
  }
}

function readText(path: string, file: string): string {
  const bytes = readBytes(path, file);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw invalid(file, "it is not UTF-8 text", "save it as UTF-8, and write binary keys as hex:... or base64:...");
  }
}

/** In pieces, since a pipe does not tell its size. */
function readBytes(path: string, file: string): Buffer {
  const fs: typeof import("node:fs") = load("node:fs");
  const pieces: Buffer[] = [];
  const piece = Buffer.allocUnsafe(2 ** 20);
  let size = 0;
  let fd = 0;
  try {
    if (path !== "-") fd = fs.openSync(path, "r");
    for (let count = 1; count > 0 && size <= MAX_FILE_BYTES; size += count) {
      count = fs.readSync(fd, piece);
      pieces.push(Buffer.from(piece.subarray(0, count)));
    }
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw invalid(
      file,
      `cannot read the keys: ${code === "ENOENT" ? "it does not exist" : `the system reports ${code}`}`,
    );
  } finally {
    if (fd !== 0) fs.closeSync(fd);
  }
  if (size > MAX_FILE_BYTES) throw invalid(file, "it is larger than 64 MiB", "divide the keys among several runs");
  return Buffer.concat(pieces);
}
