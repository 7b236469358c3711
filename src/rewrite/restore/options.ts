import type { SettingsOptions } from "../../cluster/settings/settings.js";
import type { CommonOptions } from "../../io/context.js";
import type { KafkaVersion } from "./releases.js";
import type { Voter } from "./report.js";

/** The options of `restore`. With neither `execute` nor `save`, it only plans. */
export interface RestoreOptions extends CommonOptions {
  /** Changes the nodes, which must be given by their directories or settings. */
  readonly execute?: boolean;
  /** With `execute`: only makes the nodes refuse to start, until a run without it. */
  readonly hold?: boolean;
  /** Where to keep what is replaced, for `undo`. By default, beside each node's metadata directory. */
  readonly backup?: string;
  /** Writes the plan to this file. It holds whatever secrets were recovered. */
  readonly save?: string;
  /** Follows the plan that was saved in this file. */
  readonly plan?: string;
  /** One node's `server.properties`. Those of several nodes can be given as inputs. */
  readonly brokerConfig?: string;
  /** Reads every batch, for damage and for producer ids. */
  readonly deep?: boolean;

  /** The release to write for; later ones accept it too. By default what the data shows, or else 3.9. */
  readonly kafkaVersion?: KafkaVersion;
  /** The controllers of a dynamic quorum. */
  readonly voters?: readonly Voter[];
  /** The name of their listener. By default as in the settings, or else `CONTROLLER`. */
  readonly controllerListener?: string;
  /** For data from before Kafka 2.4, which has none. By default one is made up. */
  readonly clusterId?: string;
  /** Nodes that are permanently lost, with their data. */
  readonly lostNodes?: readonly number[];
  /** A copy of the old metadata log, intact or not, to take settings, ACLs and credentials from. */
  readonly metadataDirectory?: string;
  /** Takes nothing from the old metadata log. */
  readonly withoutRemains?: boolean;

  /** Globs. `config` is for these topics, and where the metadata is sound, their old folders are adopted. */
  readonly topics?: readonly string[];
  readonly config?: SettingsOptions["config"];
  /** A file with the output of `kafka-topics.sh --describe`. */
  readonly topicSettings?: string;
  /** Where a name has had several topics, which to keep: `old` or `new` for all of them, or `TOPIC=ID`. */
  readonly generations?: readonly string[];
  /** Globs for topics, or for partitions such as `orders-3`, that may come back empty if no node has a copy. */
  readonly allowEmpty?: readonly string[];
  /** By topic, for one whose last partitions no node has. */
  readonly partitionCounts?: Readonly<Record<string, number>>;
}
