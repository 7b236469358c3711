/** Which nodes a plan must cover, and the voters that its snapshot names. */

import { refusal, usageError } from "../../base/errors.js";
import { plural } from "../../base/human.js";
import { nodesText } from "../../inspect/cluster/partition.js";
import { majorityOf } from "../../inspect/cluster/quorum.js";
import type { NodePart } from "./plan-file.js";
import type { VoterRecords } from "./remains.js";
import type { Survey } from "./survey.js";

/** A node that is left out may have the best copy of a partition, and would be made to truncate it. */
export function checkCoverage({ sources, remains, described, options, remarks }: Survey): void {
  const given = new Set(sources.map(({ node }) => node.id));
  const lost = options.lostNodes ?? [];
  const both = lost.find((id) => given.has(id));
  if (both !== undefined)
    throw usageError({
      code: "conflicting-options",
      problem: `node ${both} is among the inputs, and \`lostNodes\` names it too`,
    });

  const hasSettings = sources.filter(({ node }) => node.hasSettings);
  const oldVoters = [...hasSettings, ...sources].map(({ node }) => node.voterIds).find((ids) => ids.length > 0) ?? [];
  const voters = options.voters?.map(({ id }) => id) ?? oldVoters;
  const named = new Set(voters);
  for (const { partitions } of remains?.image.topicsById.values() ?? [])
    for (const { replicas } of partitions.values()) for (const id of replicas) named.add(id);
  for (const { replicas } of described.values()) for (const id of [...replicas.values()].flat()) named.add(id);
  const absent = [...named].filter((id) => !given.has(id) && !lost.includes(id)).sort((a, b) => a - b);
  if (absent.length > 0) {
    remarks.obstacles.push(
      refusal({
        code: "needs-every-node",
        problem: `the cluster also has ${nodesText(absent)}`,
        remedy: "give every broker and controller, and name any that is permanently lost with `lostNodes`",
      }),
    );
  } else if (voters.length > 0 && voters.filter((id) => given.has(id)).length < majorityOf({ voters })) {
    remarks.obstacles.push(
      refusal({
        code: "needs-every-node",
        problem: `most of the controllers, which are ${nodesText(voters)}, would start with no metadata and replace this`,
        remedy: "format new ones with the old cluster id, and give their directories too",
      }),
    );
  }
  if (lost.length > 0)
    remarks.warnings.push(
      `Never start ${nodesText(lost)} on the old disks: records and metadata that only they hold would be lost or do harm. Start a replacement with empty, newly formatted disks.`,
    );

  for (const { node, source } of sources.filter((one) => !hasSettings.includes(one))) {
    const count = remains?.image.brokers.get(node.id)?.logDirs?.length ?? 0;
    if (count > node.directories.length) {
      const problem = `node ${node.id} last ran with ${plural(count, "log directory", "log directories")}`;
      const remedy = "give all of them or, if it has fewer now, its server.properties";
      remarks.obstacles.push(refusal({ code: "needs-every-node", file: source, problem, remedy }));
    }
  }
}

/** Empty for a static quorum. A voter is known by the id of its metadata directory, which may be a new one. */
export function planVoters({ sources, remains, options, remarks }: Survey, nodes: readonly NodePart[]): VoterRecords {
  const name =
    options.controllerListener ??
    sources.find(({ traces }) => traces.controllerListener)?.traces.controllerListener ??
    "CONTROLLER";
  const wanted =
    options.voters?.map(({ id, host, port }) => ({
      voterId: id,
      endpoints: [{ name: name.toUpperCase(), host, port }],
    })) ??
    remains?.image.voters ??
    [];
  if (new Set(wanted.map(({ voterId }) => voterId)).size < wanted.length)
    throw usageError({ code: "invalid-value", problem: "`voters` names a node twice" });
  const dynamic = sources.find(({ traces }) => traces.hasDynamicQuorum);
  if (wanted.length === 0 && dynamic) {
    remarks.obstacles.push(
      refusal({
        code: "needs-voters",
        file: dynamic.source,
        problem: `node ${dynamic.node.id} has a dynamic quorum, and the list of its controllers is lost`,
        remedy: "give the id, host and port of each controller with `voters`",
      }),
    );
  } else if (wanted.length === 0 && !sources.some(({ node }) => node.voterIds.length > 0)) {
    remarks.notes.push(
      "This is for a static quorum, which each node names in controller.quorum.voters. For a dynamic one, give `voters`.",
    );
  }
  return wanted.flatMap(({ voterId, endpoints }) => {
    const voterDirectoryId = nodes.find(({ id }) => id === voterId)?.directories.find((one) => one.holdsMetadata)?.id;
    const kRaftVersionFeature = { minSupportedVersion: 0, maxSupportedVersion: 1 };
    return voterDirectoryId === undefined ? [] : { voterId, voterDirectoryId, endpoints, kRaftVersionFeature };
  });
}
