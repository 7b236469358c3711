/** The values of the control records that only KRaft logs have. The type is in the key; the version is the first field. */
import { int16, int32, int64, since, string, struct, structs, uint16, uuid } from "../fields.js";
import { bodyDecoder, record } from "../records.js";
import { WireReader } from "../wire-reader.js";

const voters = structs({ voterId: int32, voterDirectoryId: since(1, uuid) });

export const KRAFT_CONTROL_TYPES = {
  LeaderChangeMessage: record(
    2,
    { version: int16, leaderId: int32, voters, grantingVoters: voters },
    { latestVersion: 1 },
  ),
  SnapshotHeaderRecord: record(3, { version: int16, lastContainedLogTimestamp: int64 }),
  SnapshotFooterRecord: record(4, { version: int16 }),
  KRaftVersionRecord: record(5, { version: int16, kRaftVersion: int16 }),
  VotersRecord: record(6, {
    version: int16,
    voters: structs({
      voterId: int32,
      voterDirectoryId: uuid,
      endpoints: structs({ name: string, host: string, port: uint16 }),
      kRaftVersionFeature: struct({ minSupportedVersion: int16, maxSupportedVersion: int16 }),
    }),
  }),
};

const decodeBody = bodyDecoder(KRAFT_CONTROL_TYPES);

export const isKRaftControlType = (controlType: number): boolean =>
  Object.values(KRAFT_CONTROL_TYPES).some(({ id }) => id === controlType);

export function decodeKRaftControlRecord(controlType: number, value: Uint8Array | null) {
  const version = new WireReader(value, "value").int16();
  return decodeBody(new WireReader(value, "value"), controlType, version);
}
