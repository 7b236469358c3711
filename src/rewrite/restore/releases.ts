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

/** A cluster keeps the levels that it had, as far as the release that is asked for has them. */
export function featuresFor(
  version: KafkaVersion,
  isAskedFor: boolean,
  old: ReadonlyMap<string, number> | undefined,
): Map<string, number> {
  const usual = new Map<string, number>(Object.entries(RELEASES[version]));
  const level = old?.get(METADATA_VERSION);
  if (!old || level === undefined) return usual;
  const others = [...old]
    .filter(([name]) => name !== METADATA_VERSION && name !== ELIGIBLE_LEADERS)
    .map(([name, own]) => [name, isAskedFor ? Math.min(own, usual.get(name) ?? 0) : own] as const)
    .filter(([, own]) => own > 0);
  const least = RELEASES[version][METADATA_VERSION];
  return new Map([[METADATA_VERSION, isAskedFor ? least : Math.max(level, least)], ...others]);
}
