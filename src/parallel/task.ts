import { discard } from "../base/bytes.js";
import { type ErrorFields, type ErrorKind, KsegError, MalformedError } from "../base/errors.js";
import type { Limits } from "../base/limits.js";
import type { Context } from "../io/context.js";

export interface Payload {
  /** Of an input or a result: these are handed to the other thread rather than copied. */
  readonly buffer?: ArrayBuffer;
  readonly buffers?: readonly ArrayBuffer[];
  /** Of an input: what many in a row have in common, and nobody changes. A thread gets it once, and keeps the same object. */
  readonly common?: object;
}

/**
 * Work that any thread can do. It only reads, and its input and result are plain data. A worker finds it as the export
 * `name` of `module`.
 */
export interface Task<Input extends object, Result extends object> {
  readonly module: string;
  readonly name: string;
  /** How many bytes of log make up for starting a worker, which takes about 50 ms and 30 MB. */
  readonly bytesPerWorker: number;
  /** Whether it is so short that a worker should have the next one waiting. */
  readonly isBrief: boolean;
  run(context: Context, input: Input): Promise<Result>;
}

export interface Request {
  readonly id: number;
  readonly module: string;
  readonly name: string;
  readonly limits: Limits;
  readonly input: Payload;
  /** The input's `common` is left out, since it is that of the request before. */
  readonly keepsCommon: boolean;
}

export type Failure =
  | { readonly kind: ErrorKind | "malformed"; readonly fields: ErrorFields }
  | { readonly kind: "bug"; readonly error: unknown };

export type Reply =
  "ready" | { readonly id: number; readonly result: object } | { readonly id: number; readonly failure: Failure };

export const transfersOf = ({ buffer, buffers = [] }: Payload): ArrayBuffer[] =>
  buffer ? [buffer, ...buffers] : [...buffers];

/**
 * For each thread, before it starts on shared work. The first buffer that a thread hands over makes V8 discard all the code that
 * it has compiled there for typed arrays, so that is best done before there is any.
 */
export const expectTransfers = (): void => discard([new ArrayBuffer(0)]);

/** Classes do not survive the way between threads. */
export function packFailure(error: unknown): Failure {
  if (!(error instanceof KsegError)) return { kind: "bug", error };
  return { kind: error instanceof MalformedError ? "malformed" : error.kind, fields: error.toJSON() };
}

export function unpackFailure(failure: Failure): unknown {
  if (failure.kind === "bug") return failure.error;
  const { kind, fields } = failure;
  return kind === "malformed" ? new MalformedError(fields.problem, fields) : new KsegError(kind, fields);
}
