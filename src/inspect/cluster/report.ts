/** The findings of a cluster: those of its nodes, and those that show only when nodes are compared. */

import { basename, dirname } from "node:path";
import type { InventoryFinding } from "../inventory/format.js";
import type { FaultKind, Severity } from "../verify/catalogue.js";
import { CATALOGUE, WITH_EVERY_NODE } from "../verify/catalogue.js";
import type { Fault, Finding } from "../verify/findings.js";
import { BoundedList, bySeverity, describeFault, FINDINGS_PER_KIND } from "../verify/findings.js";
import { STATE_CODES } from "../verify/lost-metadata.js";
import { needsRefetch } from "../verify/refetch.js";
import type { ClusterFinding, ClusterResult } from "./result.js";

const entry = (severity: Severity, title: string, broker: string, remedy?: string) => ({
  severity,
  title,
  broker,
  remedy,
});

const CLUSTER_CATALOGUE = {
  "other-cluster": entry(
    "error",
    "an input is from another cluster",
    "It cannot join this cluster.",
    "It is left out of this report. Check that the right disk is mounted, and the right file was copied.",
  ),
  "directory-not-seen": entry(
    "warning",
    "a node's log directory was not seen",
    "If its disk is not mounted, a KRaft node does not start, and a broker in ZooKeeper mode starts its replicas empty.",
    "Mount it, and take the node's inventory with `brokerConfig`.",
  ),
  "quorum-lost": entry(
    "error",
    "too few voters have an intact metadata log",
    "Voters with no log can elect an empty leader. It sets every partition aside, and the other logs are truncated to match.",
  ),
  "replica-diverged": entry(
    "warning",
    "a replica has diverged from the best copy",
    "Once the best copy leads, this one is truncated where they diverge. If this one leads, the others are truncated.",
  ),
  "replica-differs": entry(
    "warning",
    "replicas have different records under one leader epoch",
    "Brokers compare only epochs, so each continues to serve its own records.",
    "Check with `kseg diff` which is right. The copy that is longest, or else most common, counts as the best.",
  ),
  "replica-behind": entry(
    "warning",
    "a replica that may be elected lacks committed records",
    "If it leads, the other replicas truncate their logs to match.",
  ),
  "one-good-copy": entry(
    "warning",
    "a replicated partition has only one good copy",
    "The others copy from it once it leads. Until then, losing that disk loses committed records.",
  ),
  "no-good-copy": entry(
    "error",
    "a partition has no good copy",
    "Whichever replica leads, committed records are missing or cannot be read.",
  ),
};

export type ClusterCode = keyof typeof CLUSTER_CATALOGUE;

export type NodeFinding = Finding & { readonly node: number };

export class ClusterReport {
  /** The errors and warnings that are `verify`'s. */
  readonly ofNodes: NodeFinding[] = [];
  private readonly findings = new BoundedList<ClusterFinding>(
    FINDINGS_PER_KIND,
    ({ code, situation }) => `${code}/${situation}`,
  );
  /** By node, code and directory's name. */
  private readonly reported = new Set<string>();

  add(code: ClusterCode, node: number | null, file: string, problem: string, more: Partial<ClusterFinding> = {}): void {
    this.findings.add({ code, ...CLUSTER_CATALOGUE[code], count: 1, node, file, problem, command: null, ...more });
  }

  /** For a finding of `verify`'s catalogue that is about no single node. */
  addOfCluster(finding: Finding): void {
    this.findings.add({ ...finding, remedy: finding.remedy?.replace(` ${WITH_EVERY_NODE}`, ""), node: null });
  }

  /** For what `verify` could have found, and may have. */
  addFault(node: number, kind: FaultKind, directory: string, problem: string): void {
    const finding = describeFault({ kind, file: directory, problem }, directory, directory);
    if (!this.reported.has(keyOf(node, finding))) this.addOfNode({ ...finding, node });
  }

  /** Advice and commands come from this release's catalogue, and never from the file. */
  addStored(node: number, stored: readonly InventoryFinding[]): void {
    this.findings.startGroup();
    for (const { code, situation, severity, count, directory, file, position, offset, lastOffset, problem } of stored) {
      if (STATE_CODES.includes(code)) continue;
      const kind = [`${code}/${situation}`, code].find((one) => Object.hasOwn(CATALOGUE, one)) as FaultKind | undefined;
      const evidence = { file, position, offset, lastOffset, count };
      const fault: Fault = kind
        ? { ...evidence, kind, problem }
        : { ...evidence, kind: "not-checked", problem: `a later release of kseg found "${code}"` };
      const finding = { ...describeFault(fault, directory ?? dirname(file), directory), severity, node };
      this.reported.add(keyOf(node, finding));
      this.addOfNode(finding);
    }
  }

  private addOfNode(finding: NodeFinding): void {
    if (finding.severity !== "note") this.ofNodes.push(finding);
    // Salvage is the last resort, and the steps say whether it has come to that.
    this.findings.add(needsRefetch(finding) ? { ...finding, command: null } : finding);
  }

  finish(): Pick<ClusterResult, "findings" | "counts"> {
    return bySeverity(this.findings.items);
  }
}

const keyOf = (node: number, { code, directory, file }: Finding) => `${node}/${code}/${basename(directory ?? file)}`;
