/** The features that each release of Kafka formats a new cluster with. */

export const METADATA_VERSION = "metadata.version";

/**
 * Never written. With it, a broker that registers anew leaves every in-sync set, and a partition that has had no leader yet
 * may not get one.
 */
export const ELIGIBLE_LEADERS = "eligible.leader.replicas.version";

const SINCE_4_0 = { "group.version": 1, "transaction.version": 2 };
const SINCE_4_2 = { ...SINCE_4_0, "share.version": 1, "streams.version": 1 };

export const RELEASES = {
  "3.9": { [METADATA_VERSION]: 21 },
  "4.0": { [METADATA_VERSION]: 25, ...SINCE_4_0 },
  "4.1": { [METADATA_VERSION]: 27, ...SINCE_4_0 },
  "4.2": { [METADATA_VERSION]: 29, ...SINCE_4_2 },
  "4.3": { [METADATA_VERSION]: 30, ...SINCE_4_2 },
  "4.4": { [METADATA_VERSION]: 33, ...SINCE_4_2, "share.version": 2 },
};

export type KafkaVersion = keyof typeof RELEASES;
export const KAFKA_VERSIONS = Object.keys(RELEASES) as KafkaVersion[];

/** The latest release that a cluster at this level of `metadata.version` is sure to have run. */
export const releaseAt = (level: number): KafkaVersion =>
  KAFKA_VERSIONS.findLast((version) => RELEASES[version][METADATA_VERSION] <= level) ?? "3.9";

/**
 * A cluster keeps the levels that it `had`, as far as a release that is asked for has them. Where they are not known to be
 * all, the release's usual ones are the least: with a level too low, Kafka refuses what the data was written with.
 */
export function featuresFor(
  version: KafkaVersion,
  had: ReadonlyMap<string, number>,
  { isAskedFor, areAllKnown }: { isAskedFor: boolean; areAllKnown: boolean },
): Map<string, number> {
  const usual = new Map<string, number>(Object.entries(RELEASES[version]));
  const levelOf = (name: string) => {
    const [own, standard] = [had.get(name) ?? 0, usual.get(name) ?? 0];
    if (areAllKnown && name !== METADATA_VERSION) return isAskedFor ? Math.min(own, standard) : own;
    return isAskedFor ? standard : Math.max(own, standard);
  };
  const names = [...new Set([...usual.keys(), ...had.keys()])].filter((name) => name !== ELIGIBLE_LEADERS);
  return new Map(names.map((name) => [name, levelOf(name)] as const).filter(([, level]) => level > 0));
}
