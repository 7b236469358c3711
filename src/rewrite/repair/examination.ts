/** What `reindex` and `repair` share: both work from verify's findings, and both report those that they leave. */
import { refusal } from "../../base/errors.js";
import { CATALOGUE, type FixKind } from "../../inspect/verify/catalogue.js";
import { type Finding, kindOf } from "../../inspect/verify/findings.js";
import type { RewriteReport } from "../engine/operation.js";

/** The report of `reindex` and `repair`, which also says what is still wrong. */
export interface RepairReport<Details> extends RewriteReport<Details> {
  /** The errors and warnings that are left or, in a plan, would be. */
  readonly remaining: readonly Finding[];
}

/** What could not be read has not been judged, and a fix that went ahead would rest on half the facts. */
export function requireReadable(findings: readonly Finding[]): void {
  const failure = findings.find(({ code }) => code === "unreadable");
  if (!failure) return;
  const { file, problem, remedy = "make it readable, then run this again" } = failure;
  throw refusal({
    code: "io-error",
    file,
    problem,
    remedy: remedy.replace(/^./, (it) => it.toLowerCase()).replace(/\.$/, ""),
  });
}

export const fixOf = (finding: Finding): FixKind | undefined => CATALOGUE[kindOf(finding)].fix;

export const isHarmful = ({ severity }: Finding): boolean => severity !== "note";
