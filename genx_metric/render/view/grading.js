// A reviewer's marks: kept in the browser by the two hashes, and written as an overrides file.
import { recall, remember } from "./store.js";

export const MARK_GRADES = ["same", "variant", "none"];

/**
 * `givenLines` are the overrides that the run had. Each mark is stored by itself, so that tabs do
 * not overwrite each other, and with the override that it was made over.
 */
export function createGrading(pairs, givenLines, signal, onChange) {
  const given = new Map(pairs.filter((p) => p.overridden).map(({ key, grade }) => [key, grade]));
  const firsts = new Map(pairs.toReversed().map((pair) => [pair.key, pair]));
  const marks = new Map();
  const history = [];
  let isKept = true;

  function load(key) {
    const { grade, over } = recall(`mark-${key}`, {});
    // An override that changed after the mark was made is the later word.
    const isCurrent = !given.has(key) || given.get(key) === over;
    if (MARK_GRADES.includes(grade) && isCurrent) marks.set(key, grade);
    else marks.delete(key);
  }

  function put(key, grade) {
    if (grade) marks.set(key, grade);
    else marks.delete(key);
    isKept = remember(`mark-${key}`, grade && { grade, over: given.get(key) }) && isKept;
    onChange();
  }

  function followOtherTabs(event) {
    const key = event.key?.replace("genx-mark-", "");
    if (!firsts.has(key)) return;
    load(key);
    onChange();
  }

  /** The marks that say something other than the run's overrides do. */
  const changes = () =>
    [...marks]
      .filter(([key, grade]) => grade !== given.get(key))
      .map(([key, grade]) => ({ pair: firsts.get(key), grade }))
      .map(({ pair: { item, row }, grade }) => ({
        item_hash: item.hash,
        row_hash: row.hash,
        grade,
        benchmark: item.origin,
        item_id: item.clearId,
        row_id: row.clearId,
      }));

  for (const key of firsts.keys()) load(key);
  addEventListener("storage", followOtherTabs, { signal });
  return {
    changes,
    /** The reviewer's grade, or else the one in the run's overrides. */
    of: (pair) => marks.get(pair.key) ?? given.get(pair.key),
    isOwn: (pair) => marks.has(pair.key),
    isKept: () => isKept,
    canUndo: () => history.length > 0,
    /** A grade of null takes the mark away. */
    mark(pair, grade) {
      history.push([pair, marks.get(pair.key) ?? null]);
      put(pair.key, grade);
    },
    /** Gives the pair whose mark it took back. */
    undo() {
      const [pair, grade] = history.pop() ?? [];
      if (pair) put(pair.key, grade);
      return pair;
    },
    file: () =>
      [...givenLines, ...changes().map((line) => JSON.stringify(line))]
        .map((line) => `${line}\n`)
        .join(""),
  };
}
