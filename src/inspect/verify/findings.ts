import { basename, resolve } from "node:path";
import { KsegError, MalformedError } from "../../base/errors.js";
import { shellPath } from "../../base/shell.js";
import { METADATA_TOPIC } from "../../codec/files/names.js";
import {
  CATALOGUE,
  type FaultKind,
  type FindingCode,
  type FixKind,
  RESTORE_METADATA,
  type Severity,
} from "./catalogue.js";

interface Evidence {
  readonly file: string;
  /** The byte in `file`. */
  readonly position?: number;
  /** The first offset concerned. */
  readonly offset?: number;
  readonly lastOffset?: number;
  /** For records that do not decode: the offset that a consumer can skip to. */
  readonly nextOffset?: number;
  readonly problem: string;
}

/** What a check sees, before the catalogue says what it means. Plain data, so that it can cross threads. */
export interface Fault extends Evidence {
  readonly kind: FaultKind;
  /** In place of the catalogue's. */
  readonly remedy?: string;
  /** For a fix that depends on more than the path. */
  readonly command?: string;
  readonly count?: number;
}

/** Something that `verify` found, what a broker would do with it, and what fixes it. */
export interface Finding extends Evidence {
  readonly code: FindingCode;
  /** Present where circumstances change what a broker does with this code, such as `recovered` or `compacted`. */
  readonly situation?: string;
  readonly severity: Severity;
  /** What the code means, in a few words. */
  readonly title: string;
  /** More than 1 where this also stands for later ones of its kind, which are not listed. */
  readonly count: number;
  /** The directory of the partition concerned. */
  readonly directory?: string;
  /** What a broker does with it. */
  readonly broker: string;
  readonly remedy?: string;
  /** The command that fixes it, or null where none does. */
  readonly command: string | null;
}

/** Keeps the first `limit` items of each kind, and counts the rest into the last one kept of their group. */
export class BoundedList<Item extends { readonly count?: number }> {
  readonly items: Item[] = [];
  private readonly keptCounts = new Map<string, number>();
  private readonly lastSlots = new Map<string, number>();

  constructor(
    private readonly limit: number,
    private readonly kindOf: (item: Item) => string,
  ) {}

  /** Each group keeps at least one item of each kind that it has. */
  startGroup(): void {
    this.lastSlots.clear();
  }

  add(item: Item): void {
    const kind = this.kindOf(item);
    const keptCount = this.keptCounts.get(kind) ?? 0;
    const lastSlot = this.lastSlots.get(kind);
    if (keptCount < this.limit || lastSlot === undefined) {
      this.keptCounts.set(kind, keptCount + 1);
      this.lastSlots.set(kind, this.items.push(item) - 1);
    } else {
      const last = this.items[lastSlot];
      this.items[lastSlot] = { ...last, count: (last.count ?? 1) + (item.count ?? 1) };
    }
  }
}

export const SEVERITIES: readonly Severity[] = ["error", "warning", "note"];
export const FINDINGS_PER_KIND = 1000;

/** The worst first, with how many there are of each severity. */
export function bySeverity<Item extends Pick<Finding, "severity" | "count">>(items: readonly Item[]) {
  const counts = { error: 0, warning: 0, note: 0 };
  for (const { severity, count } of items) counts[severity] += count;
  return { findings: SEVERITIES.flatMap((severity) => items.filter((one) => one.severity === severity)), counts };
}

const FAULTS_PER_KIND_AND_FILE = 20;

/** For the faults of one segment or file. */
export const faultList = (): BoundedList<Fault> => new BoundedList(FAULTS_PER_KIND_AND_FILE, (fault) => fault.kind);

export const kindOf = ({ code, situation }: Finding): FaultKind =>
  (situation === undefined ? code : `${code}/${situation}`) as FaultKind;

/** The kseg command for a partition, log directory or lone segment, if that is the kind of fix. */
export function ksegCommand(fix: FixKind | undefined, scope: string): string | undefined {
  if (fix === "salvage") return `kseg repair ${shellPath(scope)} --salvage --backup DIR`;
  return fix === "reindex" || fix === "repair" ? `kseg ${fix} ${shellPath(scope)}` : undefined;
}

/** `scope` is what a kseg command should be given. */
export function describeFault(fault: Fault, scope: string, directory?: string): Finding {
  const { kind, file, position, offset, lastOffset, problem, count = 1 } = fault;
  const { severity, title, broker, fix, remedy } = CATALOGUE[kind];
  const [code, situation] = kind.split("/") as [FindingCode, string?];
  const finding = {
    code,
    situation,
    severity,
    title,
    count,
    directory,
    file,
    position,
    offset,
    lastOffset,
    ...(fault.nextOffset !== undefined && { nextOffset: fault.nextOffset }),
    problem,
    broker,
  };
  const command = ksegCommand(fix, scope);
  if (command !== undefined && basename(resolve(scope)) === `${METADATA_TOPIC}-0`) {
    return { ...finding, remedy: severity === "note" ? undefined : RESTORE_METADATA, command: null };
  }
  const other = fix === "move" ? `kseg set-aside ${shellPath(file)} --to DIR` : fault.command;
  return { ...finding, remedy: fault.remedy ?? remedy, command: command ?? other ?? null };
}

const UNREADABLE_CODES = ["permission-denied", "io-error"];

/**
 * Turns a failure to read `file` into its fault: `garbled` if its bytes are wrong. A file that a running broker has removed
 * has none. What is no fault of the file is thrown again.
 */
export function faultsOfFailure(error: unknown, file: string, garbled: FaultKind = "not-checked"): Fault[] {
  if (!(error instanceof KsegError) || error.code === "interrupted") throw error;
  if (error.code === "not-found") return [];
  const evidence = { file: error.file ?? file, position: error.position, problem: error.problem };
  if (error instanceof MalformedError) return [{ kind: garbled, ...evidence }];
  const remedy = error.remedy && `${error.remedy[0].toUpperCase()}${error.remedy.slice(1)}.`;
  return [{ kind: UNREADABLE_CODES.includes(error.code) ? "unreadable" : "not-checked", ...evidence, remedy }];
}
