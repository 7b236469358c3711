import type { DecoderName } from "../../codec/schemas/decoder-names.js";

export type Encoding = "utf8" | "hex" | "base64";

/** Each wraps a text in its colour: `strong` for headings, `faint` for labels, `warning` and `bad` for marks. */
export type Colors = Readonly<Record<"strong" | "faint" | "warning" | "bad", (text: string) => string>>;

export const NO_COLORS: Colors = { strong: String, faint: String, warning: String, bad: String };

/** How batches and records are shown. */
export interface PrintSettings {
  /** One JSON object to a line, in place of `name=value` pairs. */
  readonly json?: boolean;
  /** How keys and values are written; by default as text where they are UTF-8. */
  readonly encoding?: Encoding;
  /** By default the topic's name chooses. */
  readonly decode?: DecoderName | "none";
  /** Passwords and SCRAM keys in metadata records are hidden without it. */
  readonly showSecrets?: boolean;
  readonly colors?: Colors;
}
