import { type Field, type Fields, type Struct, type StructOf, struct, type ValueOf } from "./fields.js";
import { WireReader } from "./wire-reader.js";

export const FRAME_VERSION = 1;

/** As `firstFlexibleVersion`, for a message that has only the classic encoding. */
export const NEVER = Number.POSITIVE_INFINITY;

/** A struct with versions, which count from 0. */
export interface Message<T extends Struct = Struct> {
  readonly body: Field<T>;
  readonly latestVersion: number;
  readonly firstFlexibleVersion: number;
}

export interface RecordType<T extends Struct = Struct> extends Message<T> {
  readonly id: number;
}

export interface KeyedRecordType<K extends Struct = Struct, T extends Struct = Struct> extends RecordType<T> {
  readonly key: Field<K>;
}

export type Table<Type extends RecordType = RecordType> = Readonly<Record<string, Type>>;

/** Unless a table says otherwise, a message has only version 0, which is flexible. */
type Versions = Partial<Pick<Message, "latestVersion" | "firstFlexibleVersion">>;

export const message = <F extends Fields>(fields: F, versions: Versions = {}): Message<StructOf<F>> => ({
  body: struct(fields),
  latestVersion: 0,
  firstFlexibleVersion: 0,
  ...versions,
});

export const record = <F extends Fields>(id: number, fields: F, versions?: Versions): RecordType<StructOf<F>> => ({
  id,
  ...message(fields, versions),
});

export const keyedRecord = <K extends Fields, F extends Fields>(
  id: number,
  key: K,
  value: F,
  versions?: Versions,
): KeyedRecordType<StructOf<K>, StructOf<F>> => ({ ...record(id, value, versions), key: struct(key) });

/** A record that the tables do not cover, as a newer Kafka may write. */
export interface UnknownRecord {
  readonly type: "unknown";
  readonly typeId: number;
  /** Set when the type is known and the version is not. */
  readonly typeName?: string;
  readonly version: number | null;
  /** The key, when its type is known. */
  readonly key?: Struct;
}

/** A union that `type` tells apart. */
export type RecordOf<T extends Table> = {
  [Name in keyof T]: {
    readonly type: Name;
    readonly typeId: number;
    readonly version: number;
    readonly value: ValueOf<T[Name]["body"]>;
  };
}[keyof T];

/** A union that `type` tells apart. A tombstone has a null `version` and `value`. */
export type KeyedRecordOf<T extends Table<KeyedRecordType>> = {
  [Name in keyof T]: {
    readonly type: Name;
    readonly typeId: number;
    readonly version: number | null;
    readonly key: ValueOf<T[Name]["key"]>;
    readonly value: ValueOf<T[Name]["body"]> | null;
  };
}[keyof T];

export const hasVersion = (type: Message, version: number): boolean => version >= 0 && version <= type.latestVersion;

export function readMessage<T extends Struct>(reader: WireReader, type: Message<T>, version: number): T {
  reader.version = version;
  reader.flexible = version >= type.firstFlexibleVersion;
  return type.body.read(reader);
}

const indexById = <Type extends RecordType>(table: Table<Type>) =>
  new Map(Object.entries(table).map(([name, type]) => [type.id, { name, type }]));

/** Bytes after the last field are ignored, as the coordinators ignore them. */
export function keyedDecoder<T extends Table<KeyedRecordType>>(table: T) {
  const types = indexById(table);
  return (keyBytes: Uint8Array | null, valueBytes: Uint8Array | null): KeyedRecordOf<T> | UnknownRecord => {
    const keyReader = new WireReader(keyBytes, "key");
    const typeId = keyReader.int16();
    const known = types.get(typeId);
    if (known === undefined) return { type: "unknown", typeId, version: null };
    const { name, type } = known;
    const key = type.key.read(keyReader);
    if (valueBytes === null) return { type: name, typeId, version: null, key, value: null } as KeyedRecordOf<T>;

    const reader = new WireReader(valueBytes, "value");
    const version = reader.int16();
    if (!hasVersion(type, version)) return { type: "unknown", typeId, typeName: name, version, key };
    return { type: name, typeId, version, key, value: readMessage(reader, type, version) } as KeyedRecordOf<T>;
  };
}

/** For records whose type and version the caller has found. The fields must fill what is left of the reader. */
export function bodyDecoder<T extends Table>(table: T) {
  const types = indexById(table);
  return (reader: WireReader, typeId: number, version: number): RecordOf<T> | UnknownRecord => {
    const known = types.get(typeId);
    if (known === undefined) return { type: "unknown", typeId, version };
    const { name, type } = known;
    if (!hasVersion(type, version)) return { type: "unknown", typeId, typeName: name, version };
    const value = readMessage(reader, type, version);
    reader.expectEnd();
    return { type: name, typeId, version, value } as RecordOf<T>;
  };
}

export function framedDecoder<T extends Table>(table: T) {
  const decodeBody = bodyDecoder(table);
  return (valueBytes: Uint8Array | null): RecordOf<T> | UnknownRecord => {
    const reader = new WireReader(valueBytes, "value");
    const frameVersion = reader.unsignedVarint();
    if (frameVersion !== FRAME_VERSION) throw reader.malformed(`has frame version ${frameVersion}, not 1`);
    const typeId = reader.unsignedVarint();
    return decodeBody(reader, typeId, reader.unsignedVarint());
  };
}
