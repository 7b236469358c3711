import type { DecoderName } from "../../codec/schemas/decoder-names.js";
import type { CommonOptions } from "../../io/context.js";
import type { ReportOptions } from "../dump/reporter.js";

export type FieldType = "string" | "integer" | "long";

/** The options of `dumpLog`, named after the flags of `kafka-dump-log.sh`. */
export interface DumpLogOptions extends ReportOptions, CommonOptions {
  /** Adds a line for each record. */
  readonly deepIteration?: boolean;
  /** Adds keys and values too. `keyDecoder`, `valueDecoder` and `decode` imply it. */
  readonly printDataLog?: boolean;
  /** Of each record, shows only key and value. */
  readonly skipRecordMetadata?: boolean;
  /** By default `string`. */
  readonly keyDecoder?: FieldType;
  readonly valueDecoder?: FieldType;
  /** For the records of one of Kafka's own topics. It wins over the other two decoders. */
  readonly decode?: DecoderName;
  /** Reads only this much of each log. */
  readonly maxBytes?: number;
  /** Checks the entries of an index without listing them. */
  readonly verifyIndexOnly?: boolean;
  /** Checks only the size and the last entry of an index. */
  readonly indexSanityCheck?: boolean;
}

/** What the lines of a log show, as plain data that can be handed to another thread. */
export function lineSettingsOf(options: DumpLogOptions) {
  const { decode: decoder, keyDecoder, valueDecoder } = options;
  const showsContents = Boolean(options.printDataLog || decoder || keyDecoder || valueDecoder);
  return {
    isDeep: showsContents || Boolean(options.deepIteration),
    showsContents,
    skipsMetadata: Boolean(options.skipRecordMetadata),
    decoder,
    keyType: keyDecoder ?? "string",
    valueType: valueDecoder ?? "string",
    maxBytes: options.maxBytes ?? Number.POSITIVE_INFINITY,
  };
}

export type LineSettings = ReturnType<typeof lineSettingsOf>;
