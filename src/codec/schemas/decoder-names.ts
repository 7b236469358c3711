// Apart from the decoders, so that listing them in a command's help loads no tables.

/** The decoders for Kafka's own topics. Each is its topic's name, with dashes and without the leading underscores. */
export const DECODER_NAMES = [
  "consumer-offsets",
  "transaction-state",
  "share-group-state",
  "cluster-metadata",
  "remote-log-metadata",
] as const;
export type DecoderName = (typeof DECODER_NAMES)[number];
