// Every command on every kind of damage. KSEG_DAMAGE=full, as in `npm run damage`, tries more values and partitions.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { EXIT } from "#src/cli/exit-codes.js";
import { listingOf, requireSameFiles } from "../crash/support/trees.js";
import { kseg } from "../support/cli.js";
import { definitions } from "../support/examples.js";
import { COLUMNS, IN_DOUBT, WITHOUT_COLUMN } from "./support/columns.js";
import { headerDamages, indexDamages, sideFileDamages, tailDamages } from "./support/damages.js";
import { judgeWrite } from "./support/judge.js";
import { LOGS, subjectOf } from "./support/subjects.js";

const isFull = process.env.KSEG_DAMAGE === "full";
const ALL_KINDS = [headerDamages, tailDamages, indexDamages, sideFileDamages];
const activeTailDamages = (subject) => [...tailDamages(subject)].filter(({ name }) => name.startsWith("active"));

/** `payments-0` ends in a marker, and `orders-0` in a batch of records. */
const TABLES = {
  "payments-0": ALL_KINDS,
  "orders-0": isFull ? ALL_KINDS : [activeTailDamages],
  "__consumer_offsets-0": isFull ? ALL_KINDS : [],
};

const NO_DAMAGE = { name: "no damage", hit: [], isHarmless: true, apply() {} };

/** The record that the commands are asked about: the last intact one of the first transaction to end after the damage. */
function probeFor({ batches }, { near = batches[0], hit }) {
  const intact = batches.filter((batch) => batch.records.length > 0 && !hit.includes(batch));
  const next = batches.slice(batches.indexOf(near)).find((batch) => intact.some(({ marker }) => marker === batch));
  const batch = intact.findLast(({ marker }) => marker === next) ?? intact.at(-1);
  return { ...batch.records.at(-1), producerId: batch.producerId, outcome: batch.outcome };
}

/** Runs one cell on a copy of the scene's disk, and gives what the command said and left. */
async function runCell(column, scene) {
  const line = column.line(scene);
  if (!line) return undefined;
  const { parse = JSON.parse } = column;
  const before = scene.disk.copy();
  column.prepare?.(before);
  const disk = before.copy();
  const result = await kseg(parse ? [...line, "--json"] : line, { disk });
  assert.notEqual(result.status, EXIT.bug, result.stderr);
  return { ...result, before, disk, report: parse && result.stdout ? parse(result.stdout) : undefined };
}

function judgeReader(column, scene, cell) {
  assert.ok(cell.disk.nodes.size === scene.disk.nodes.size, "it created a file");
  for (const [id, node] of scene.disk.nodes) assert.ok(cell.disk.nodes.get(id) === node, "it changed a file");
  if (!cell.report) return {};
  return { isSure: cell.status === EXIT.ok, ...column.claims(cell.report, scene, cell) };
}

function judgeWriter(column, scene, { before, disk, report, status, stderr }) {
  const { outcome, details = {}, warnings } = report?.partitions[0] ?? {};
  if (column.output || outcome !== "done") requireSameFiles(listingOf(disk, LOGS), listingOf(before, LOGS));
  if (outcome === "refused") assert.equal(status, EXIT.refused, stderr);
  if (outcome !== "done") return {};
  judgeWrite(scene, disk, column.output ?? LOGS, column.asked(scene, report));
  const isSure = !warnings.some((warning) => warning.includes("end is in doubt"));
  return { start: details.logStartOffsetBefore, end: details.logEndOffsetBefore ?? details.logEndOffset, isSure };
}

function judge(column, scene, cell) {
  if (column.judge) return column.judge(scene, cell);
  return (column.asked ? judgeWriter : judgeReader)(column, scene, cell);
}

/** What is said without a doubt is true, and nobody says anything else. */
function* disagreements({ subject, damage, probe }, claims) {
  const truths = {
    start: [damage.start ?? subject.start],
    end: [damage.end ?? subject.end],
    outcome: [probe.outcome ?? "committed", ...(damage.hit.length > 0 || damage.near ? [IN_DOUBT] : [])],
  };
  // A marker that is cut off the log's end has not been written.
  if (damage.end !== undefined) truths.outcome.push("open");
  for (const [fact, truth] of Object.entries(truths)) {
    const said = Object.entries(claims).filter(([, claim]) => (claim[fact] ?? undefined) !== undefined);
    for (const [name, claim] of said) {
      const mustBeTrue = claim.isSure || fact === "outcome";
      if (mustBeTrue && !truth.includes(claim[fact])) yield `${name}: the ${fact} is ${truth[0]}, not ${claim[fact]}`;
    }
    if (new Set(said.map(([, claim]) => claim[fact])).size > 1)
      yield `they disagree on the ${fact}: ${said.map(([name, claim]) => `${claim[fact]} (${name})`).join(", ")}`;
  }
}

/** Gives the cells of one row by the names of their columns. */
async function runRow(subject, damage) {
  const disk = subject.disk.copy();
  damage.apply(disk);
  const scene = { subject, damage, disk, probe: probeFor(subject, damage) };
  const [cells, claims, faults] = [{}, {}, []];
  for (const [name, column] of Object.entries(COLUMNS)) {
    try {
      cells[name] = await runCell(column, { ...scene, disk: cells[column.after]?.disk ?? disk });
      if (cells[name]) claims[name] = judge(column, scene, cells[name]);
    } catch (error) {
      faults.push(`${name}: ${error instanceof assert.AssertionError ? error.message : error.stack}`);
    }
  }
  faults.push(...disagreements(scene, claims));
  assert.ok(faults.length === 0, faults.join("\n"));
  return cells;
}

test("every command has a column", async () => {
  const covered = new Set([...Object.keys(COLUMNS).map((name) => name.split(" ")[0]), ...WITHOUT_COLUMN]);
  assert.deepEqual(covered, new Set((await definitions()).commands.map((command) => command.name())));
});

for (const [partition, kinds] of Object.entries(TABLES)) {
  const subject = subjectOf(partition);
  describe(partition, () => {
    test("with no damage, every command does its work", async () => {
      const cells = Object.entries(await runRow(subject, NO_DAMAGE)).filter(([, cell]) => cell);
      for (const [name, { status, report }] of cells) {
        assert.equal(status, name.endsWith("past the end") ? 1 : 0, name);
        if (COLUMNS[name].asked)
          assert.equal(report.partitions[0].outcome, name.startsWith("repair") ? "unchanged" : "done", name);
      }
    });
    for (const damage of kinds.flatMap((kind) => [...kind(subject, isFull)]))
      test(damage.name, () => runRow(subject, damage));
  });
}
