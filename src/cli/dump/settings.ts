import type { DecoderName } from "../../codec/schemas/decoder-names.js";
import type { FormatPart } from "./format-string.js";

export const ENCODINGS = ["utf8", "hex", "base64"] as const;
export type Encoding = (typeof ENCODINGS)[number];

/** How batches and records are shown. Plain data, so that it can be handed to another thread. */
export interface PrintSettings {
  readonly json?: boolean;
  readonly format?: readonly FormatPart[];
  readonly encoding?: Encoding;
  /** By default the topic's name chooses. */
  readonly decode?: DecoderName | "none";
  readonly showSecrets?: boolean;
}

/** The file whose batches are being shown. Topic and partition are null for a renamed copy. */
export interface Place {
  readonly topic: string | null;
  readonly partition: number | null;
  /** The name of its directory. */
  readonly label: string;
  readonly file: string;
  readonly isMetadataLog: boolean;
  /** If so, its name can be trusted to say what it holds. */
  readonly isInLogDirectory: boolean;
}
