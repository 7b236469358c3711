/** A stored format of JSON with its name, its version and a checksum of its content. */

import { MiB } from "../../base/bytes.js";
import { KsegError, type NewError } from "../../base/errors.js";
import { isObject, isText, type Shape, shape } from "../../base/shapes.js";
import type { Disk } from "../../io/disk.js";
import { readFile } from "../../io/files.js";
import { digestOf } from "./ids.js";

const MAX_BYTES = 256 * MiB;

export interface SealedFormat {
  readonly name: string;
  readonly version: number;
  readonly content: Shape;
  readonly refuse: (fields: Pick<NewError, "file" | "problem">) => KsegError;
}

export const seal = ({ name: format, version }: SealedFormat, content: unknown): Buffer =>
  Buffer.from(`${JSON.stringify({ format, version, checksum: digestOf(content), content })}\n`);

export function unseal(format: SealedFormat, disk: Disk, file: string): unknown {
  const refuse = (problem: string) => format.refuse({ file, problem });
  if (disk.stat(file)?.kind !== "file") throw refuse("there is no such file");
  let value: unknown;
  try {
    value = JSON.parse(new TextDecoder().decode(readFile(disk, file, MAX_BYTES)));
  } catch (error) {
    // The parser's message may quote a secret.
    throw error instanceof KsegError ? error : refuse("it is not JSON in UTF-8, or is cut short");
  }
  if (!isObject(value) || value.format !== format.name) throw refuse(`it is not a ${format.name}`);
  if (value.version !== format.version)
    throw refuse(`it has version ${Number(value.version)}, and this kseg reads version ${format.version}`);
  const misfit = format.content(value.content);
  if (misfit) throw refuse(`content${misfit.place} is not ${misfit.expected}`);
  if (value.checksum !== digestOf(value.content)) throw refuse("it was changed after kseg wrote it");
  return value.content;
}

/** A path in it would lead out of the directory. */
export const plainName = shape("the name of a file", (value) => isText(value) && /^(?!\.\.?$)[^/\\\0]+$/.test(value));
export const path = shape("a path", (value) => isText(value) && value !== "" && !value.includes("\0"));
export const longText = shape("a string", (value) => typeof value === "string");
