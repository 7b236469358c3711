import type { ClusterMetadataRecord } from "./tables/cluster-metadata.js";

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
export function secretFieldsOf(record: ClusterMetadataRecord): readonly string[] {
  if (record.type === "ConfigRecord" && (record.value.value === null || !isSensitiveSetting(record.value.name)))
    return [];
  return SECRET_FIELDS[record.type === "unknown" ? (record.typeName ?? "") : record.type] ?? [];
}
