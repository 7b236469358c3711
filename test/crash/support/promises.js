/** What must hold for every state between the start of a command and its end. */

const contentOf = ({ offset, key, value, timestamp }) => JSON.stringify([offset, key, value, timestamp]);
const latestByKey = (records) =>
  new Map(records.map(({ key, offset, value }) => [key, value === null ? undefined : offset]));

/**
 * `before` and `after` are what a broker makes of a partition before the command and after it has run undisturbed. The result
 * takes what it makes of another state, and lists the promises that this breaks.
 */
export function promisesBetween(before, after, { removes }) {
  const levels = ["uncommitted", "committed"].map((level) => {
    const [early, late] = [before, after].map((view) => new Set(view[level].map(contentOf)));
    return { level, required: [...early].filter((it) => late.has(it)), allowed: new Set([...early, ...late]) };
  });
  const latest = [before, after].map((view) => latestByKey(view.committed));
  const [cleaner, dirtier] = before.cleanerOffset > after.cleanerOffset ? [before, after] : [after, before];
  const fullest = [...before.uncommitted, ...after.uncommitted].map(({ offset }) => offset);
  // The model lists the records of both segments where two overlap, of which a consumer gets only one.
  const overlaps = [before, after].some(
    ({ uncommitted }) => new Set(uncommitted.map(({ offset }) => offset)).size < uncommitted.length,
  );

  return (view) => {
    if (!view) return ["the partition is gone"];
    const broken = [];
    for (const { level, required, allowed } of levels) {
      const present = new Set(view[level].map(contentOf));
      if (present.size < view[level].length && !overlaps) broken.push("a record is served twice");
      for (const record of required) if (!present.has(record)) broken.push(`${level} record ${record} is lost`);
      for (const record of present) if (!allowed.has(record)) broken.push(`${level} record ${record} has appeared`);
    }
    for (const bound of ["logStartOffset", "logEndOffset"]) {
      if ((view[bound] - before[bound]) * (view[bound] - after[bound]) > 0) broken.push(`${bound} is ${view[bound]}`);
    }
    if (removes) {
      const present = new Set(view.uncommitted.map(({ offset }) => offset));
      const isInside = (offset) => offset >= view.logStartOffset && offset < view.logEndOffset;
      if (fullest.some((offset) => isInside(offset) && !present.has(offset))) broken.push("the log has a hole");
    } else {
      for (const [key, offset] of latestByKey(view.committed)) {
        if (latest.every((end) => end.get(key) !== offset)) broken.push(`key ${key} is back at offset ${offset}`);
      }
    }
    if (view.cleanerOffset > dirtier.cleanerOffset && view.uncommitted.length > cleaner.uncommitted.length)
      broken.push("the cleaner's checkpoint is ahead of the cleaning");
    return broken;
  };
}
