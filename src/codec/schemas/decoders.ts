/** Any record of an internal topic, in one shape, for showing. Code that acts on fields uses the tables' own decoders. */

import { catchMalformed, MalformedError } from "../../base/errors.js";
import { DECODER_NAMES, type DecoderName } from "../files/names.js";
import type { Struct } from "./fields.js";
import type { UnknownRecord } from "./records.js";
import { type ClusterMetadataRecord, decodeClusterMetadataRecord } from "./tables/cluster-metadata.js";
import { decodeConsumerOffsetsRecord } from "./tables/consumer-offsets.js";
import { expandConsumerProtocol } from "./tables/consumer-protocol.js";
import { decodeKRaftControlRecord } from "./tables/kraft-control.js";
import { decodeRemoteLogMetadataRecord } from "./tables/remote-log-metadata.js";
import { decodeShareGroupStateRecord } from "./tables/share-group-state.js";
import { decodeTransactionStateRecord, nameTransactionStatus } from "./tables/transaction-state.js";

export const decoderForTopic = (topic: string): DecoderName | undefined =>
  DECODER_NAMES.find((name) => topic === `__${name.replaceAll("-", "_")}`);

/** The metadata log is recognised under any name, and other topics by theirs. */
export const decoderFor = (topic: string | null | undefined, isMetadataLog: boolean): DecoderName | undefined =>
  isMetadataLog ? "cluster-metadata" : decoderForTopic(topic ?? "");

export interface DecodedRecord {
  /** Such as `OffsetCommit` or `TopicRecord`; null when it is unknown or the record is damaged. */
  readonly type: string | null;
  readonly typeId: number | null;
  /** Of the value. */
  readonly version: number | null;
  /** A part that was not decoded is the caller's own bytes. */
  readonly key: Struct | Uint8Array | null;
  readonly value: Struct | Uint8Array | null;
  /** Why the record was not decoded. */
  readonly problem?: string;
  /** Present when the value's bytes hold a secret, or may: the fields in question, as far as they are known. */
  readonly secrets?: readonly string[];
}

/** What stands in for a secret. */
export const HIDDEN = "(hidden)";

type Bytes = Uint8Array | null;
type KnownRecord = Pick<DecodedRecord, "version"> & {
  type: string;
  typeId: number;
  key?: Struct;
  value: Struct | null;
};
type Outcome = KnownRecord | UnknownRecord | MalformedError;

function present(outcome: Outcome, key: Bytes, value: Bytes): DecodedRecord {
  if (outcome instanceof MalformedError)
    return { type: null, typeId: null, version: null, key, value, problem: outcome.problem };
  const { typeId, version } = outcome;
  if ("value" in outcome) return { type: outcome.type, typeId, version, key: outcome.key ?? key, value: outcome.value };
  const type = outcome.typeName ?? null;
  const problem = type === null ? `unknown record type ${typeId}` : `unknown version ${version} of ${type}`;
  return { type, typeId, version, key: outcome.key ?? key, value, problem };
}

function presentClusterMetadata(key: Bytes, value: Bytes): DecodedRecord {
  const outcome = catchMalformed(() => decodeClusterMetadataRecord(value));
  const decoded = present(outcome, key, value);
  // Damage can hide what a record is, and leave a password in it readable.
  if (outcome instanceof MalformedError) return value === null ? decoded : { ...decoded, secrets: [] };
  const secrets = secretFieldsOf(outcome);
  return secrets.length === 0 ? decoded : { ...decoded, secrets };
}

const DECODERS_WITHOUT_SECRETS = {
  "consumer-offsets": (key: Bytes, value: Bytes) => expandConsumerProtocol(decodeConsumerOffsetsRecord(key, value)),
  "transaction-state": (key: Bytes, value: Bytes) => nameTransactionStatus(decodeTransactionStateRecord(key, value)),
  "share-group-state": decodeShareGroupStateRecord,
  "remote-log-metadata": (_key: Bytes, value: Bytes) => decodeRemoteLogMetadataRecord(value),
};

/** Never fails: what cannot be decoded comes back as bytes, with a `problem`. */
export function decodeRecord(decoder: DecoderName, key: Bytes, value: Bytes): DecodedRecord {
  if (decoder === "cluster-metadata") return presentClusterMetadata(key, value);
  const outcome = catchMalformed(() => DECODERS_WITHOUT_SECRETS[decoder](key, value));
  return present(outcome, key, value);
}

/** The same for the value of a control record for which `isKRaftControlType` holds. */
export function decodeControlValue(controlType: number, value: Bytes): DecodedRecord {
  const outcome = catchMalformed(() => decodeKRaftControlRecord(controlType, value));
  return present(outcome, null, value);
}

/** A copy that is safe to show. Wherever `secrets` is present, the caller must withhold the raw value too. */
export function redact(record: DecodedRecord): DecodedRecord {
  const { value, secrets } = record;
  if (secrets === undefined) return record;
  if (value === null || value instanceof Uint8Array) return { ...record, value: null };
  const isSecret = (field: string) => field === "unknownTags" || secrets.includes(field);
  const fields = Object.entries(value).map(([field, content]) => [field, isSecret(field) ? HIDDEN : content]);
  return { ...record, value: Object.fromEntries(fields) };
}

/** The fields that can hold a secret, by type of metadata record. A token's password is derived from its id. */
const SECRET_FIELDS: Readonly<Record<string, readonly string[] | undefined>> = {
  ConfigRecord: ["value"],
  UserScramCredentialRecord: ["salt", "storedKey", "serverKey"],
  DelegationTokenRecord: ["tokenId"],
  RemoveDelegationTokenRecord: ["tokenId"],
} satisfies Partial<Record<ClusterMetadataRecord["type"], string[]>>;

// Judged by wording and not by a list, because listeners add prefixes and plug-ins bring settings of their own.
const SENSITIVE_NAME =
  /passw|passphrase|pwd|secret|credential|jaas|certificate|user[._-]?info|connection[._-]?string|(key|token|license)$/i;

export const isSensitiveSetting = (name: string): boolean => SENSITIVE_NAME.test(name);

/** The fields of this record that hold secrets. For a version that cannot be read, those that its type may have. */
function secretFieldsOf(record: ClusterMetadataRecord): readonly string[] {
  if (record.type === "ConfigRecord" && (record.value.value === null || !isSensitiveSetting(record.value.name)))
    return [];
  return SECRET_FIELDS[record.type === "unknown" ? (record.typeName ?? "") : record.type] ?? [];
}
