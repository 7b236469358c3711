import type { ErrorCode } from "./error-codes.js";

/** `usage`: the request makes no sense (exit 2). `refused`: it was not carried out, and nothing is lost (exit 3). */
export type ErrorKind = "usage" | "refused";

/** An error as data, which is how reports and JSON hold it. */
export interface ErrorFields {
  /** Stable, for programs: an {@link ErrorCode}. */
  readonly code: string;
  /** What is wrong, with the evidence. */
  readonly problem: string;
  /** What to do next. */
  readonly remedy?: string;
  readonly file?: string;
  /** The byte in `file`. */
  readonly position?: number;
}

/** What kseg makes an error from, so that a misspelt code does not compile. */
export type NewError = ErrorFields & { readonly code: ErrorCode };

/** Anything that a file, an argument or the machine can cause. Any other exception is a bug in kseg. */
export class KsegError extends Error implements ErrorFields {
  override readonly name: string = "KsegError";
  readonly kind: ErrorKind;
  readonly code: string;
  readonly problem: string;
  readonly remedy?: string;
  readonly file?: string;
  readonly position?: number;

  constructor(kind: ErrorKind, fields: ErrorFields, options?: ErrorOptions) {
    super(describeError(fields), options);
    this.kind = kind;
    this.code = fields.code;
    this.problem = fields.problem;
    this.remedy = fields.remedy;
    this.file = fields.file;
    this.position = fields.position;
  }

  toJSON(): ErrorFields {
    return { code: this.code, problem: this.problem, remedy: this.remedy, file: this.file, position: this.position };
  }
}

/** Bytes that break their format. Decoders see no files, so whoever read the bytes adds the place with {@link locate}. */
export class MalformedError extends KsegError {
  override readonly name = "MalformedError";

  constructor(problem: string, place: Pick<ErrorFields, "file" | "position" | "remedy"> = {}) {
    super("refused", { code: "damaged", problem, ...place });
  }
}

export const usageError = (fields: NewError): KsegError => new KsegError("usage", fields);
export const refusal = (fields: NewError): KsegError => new KsegError("refused", fields);

export const DAMAGE_REMEDY = "run `kseg verify` on it to see all the damage, or restore it from a healthy replica";

/** Gives an error from a decoder the place that its bytes came from. Other errors pass unchanged. */
export function locate(error: unknown, file: string | undefined, position?: number): unknown {
  if (!(error instanceof KsegError) || error.file !== undefined) return error;
  const place = { file, position: position ?? error.position };
  if (error instanceof MalformedError) {
    return new MalformedError(error.problem, { ...place, remedy: error.remedy ?? DAMAGE_REMEDY });
  }
  return new KsegError(error.kind, { ...error.toJSON(), ...place }, { cause: error.cause });
}

/** For callers that go on past damage. */
export function catchMalformed<T>(decode: () => T): T | MalformedError {
  try {
    return decode();
  } catch (error) {
    if (error instanceof MalformedError) return error;
    throw error;
  }
}

/** One line: `file: byte N: problem; remedy`. */
export function describeError({ file, position, problem, remedy }: ErrorFields): string {
  const place = [file, position === undefined ? undefined : `byte ${position}`].filter((part) => part !== undefined);
  return [...place, problem].join(": ") + (remedy === undefined ? "" : `; ${remedy}`);
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** For conditions that only a bug in kseg can break. */
export function invariant(condition: unknown, what: string): asserts condition {
  if (!condition) throw new Error(`invariant broken: ${what}`);
}
