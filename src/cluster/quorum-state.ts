/** `quorum-state`: one line of JSON with the last election that a KRaft node took part in. */
import { MalformedError } from "../base/errors.js";
import { excerpt } from "../codec/files/text.js";

export interface QuorumState {
  /** Empty in a dynamic quorum, whose voters are in the metadata log. */
  readonly voterIds: readonly number[];
}

export function decodeQuorumState(bytes: Buffer): QuorumState {
  const [line] = bytes.toString().split(/[\r\n]/, 1);
  let state: { data_version?: unknown; leaderEpoch?: unknown; currentVoters?: unknown } | null;
  try {
    state = JSON.parse(line);
  } catch {
    throw new MalformedError(line === "" ? "it is empty" : `${excerpt(line)} is not JSON`);
  }
  if (typeof state?.data_version !== "number" || typeof state.leaderEpoch !== "number")
    throw new MalformedError("it lacks data_version or leaderEpoch");
  const voters = Array.isArray(state.currentVoters) ? state.currentVoters : [];
  return { voterIds: voters.map((voter) => voter?.voterId).filter(Number.isInteger) };
}
