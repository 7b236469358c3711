import { MiB } from "./bytes.js";
import { type KsegError, refusal } from "./errors.js";

/** Bounds on what one batch may make kseg allocate. */
export interface Limits {
  /** As stored. A broker takes requests of up to 100 MiB by default, and batches of up to 1 MiB. */
  readonly maxBatchBytes: number;
  readonly maxDecompressedBytes: number;
}

export const DEFAULT_LIMITS: Limits = { maxBatchBytes: 256 * MiB, maxDecompressedBytes: 256 * MiB };

export const limitsOf = (given: Partial<Limits>): Limits => ({
  maxBatchBytes: given.maxBatchBytes ?? DEFAULT_LIMITS.maxBatchBytes,
  maxDecompressedBytes: given.maxDecompressedBytes ?? DEFAULT_LIMITS.maxDecompressedBytes,
});

export const batchTooLarge = (size: number, limit: number): KsegError =>
  refusal({
    code: "limit-exceeded",
    problem: `the batch takes ${size} bytes, above the limit of ${limit}`,
    remedy: "if batches this large are real, raise `maxBatchBytes`",
  });

export const decompressedTooLarge = (limit: number): KsegError =>
  refusal({
    code: "limit-exceeded",
    problem: `the batch decompresses to more than the limit of ${limit} bytes`,
    remedy: "if batches this large are real, raise `maxDecompressedBytes`",
  });
