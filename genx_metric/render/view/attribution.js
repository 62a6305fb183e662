// How every view names a document and its sources, so that a source looks the same in all of them.
import { button, idLabel } from "./controls.js";
import { h } from "./dom.js";
import { count, percent, plural } from "./format.js";

export const TRAINING_ROW = "Training row";
const SOURCES_IN_VERDICT = 8;
/** After the main source's amber. These keep clear of a rephrasing's purple and of red words. */
const SOURCE_HUES = [150, 265, 350, 195, 45, 115];
const GOLDEN_ANGLE = 137.508;

/** What a report's documents are: its `own` title, and whether each `isItem` of a benchmark. */
export function rolesIn({ overview }, { grade }) {
  const isItem = grade !== null || /\bitems?$/.test(overview?.noun ?? "");
  const other = { documents: "Document", text: "Your text" }[overview?.noun] ?? "Generation";
  return { isItem, own: isItem ? "Benchmark item" : other };
}

export const rowTitle = (id) => [`${TRAINING_ROW} `, idLabel(id.replace(/^row (?=\d+$)/, ""))];

/** The attributes that give the source with this number a colour of its own. */
export function sourceTone(number) {
  if (!(number > 1)) return {};
  const hue = SOURCE_HUES[number - 2] ?? (number * GOLDEN_ANGLE) % 360;
  return { "data-tone": number, style: `--hue: ${hue}` };
}

/** A source's number among those that are `named`. One alone needs none. */
export function sourceNumber(number, named) {
  const attributes = { class: "source-number", "data-number": number, ...sourceTone(number) };
  return number > 0 && named.length > 1 && h("i", { ...attributes, "aria-hidden": "true" });
}

/** The number and the id of the source at one of the step chart's levels. */
export function sourceLabel({ sources, named }, level) {
  const number = named.findIndex((source) => source.level === level) + 1;
  return [sourceNumber(number, named), idLabel(sources[level])];
}

/** The end of the verdict: the main source, and any others. `show` opens one by its id. */
export function sourceList(doc, detail, show) {
  if (doc.source === null) return null;
  const { named = [], sources, sides, field } = detail ?? {};
  const link = ({ level, words }, i) => {
    const [id, label] = [sources[level], sourceLabel(detail, level)];
    const attributes = {
      class: "link",
      "data-key": i ? `source-${i}` : "main-source",
      title: plural(words, "word"),
      onclick: () => show(id),
    };
    return sides?.sources.some((shown) => shown.id === id) ? button(attributes, label) : label;
  };
  const [main = idLabel(doc.source), ...others] = named.slice(0, SOURCES_IN_VERDICT).map(link);
  const more = named.length - SOURCES_IN_VERDICT;
  // The verdict's reason may be about a function, while another row gives its longer docstring.
  const isLargest = named.every(({ words }) => words <= named[0].words);
  return [
    isLargest ? "Main source: " : "Decisive source: ",
    main,
    field && [", in ", h("bdi", {}, field)],
    others.map((other, i) => [i ? ", " : ". Also from: ", other]),
    more > 0 && ` and ${count(more)} more`,
  ];
}

/** By a score's name, a remark for where it would seem to contradict the verdict. */
export function scoreRemarks({ kind }, detail) {
  const changes = detail?.renamings.length ? "renaming and edits" : "edits";
  const followed = detail?.followed && `${percent(detail.followed)} with ${changes}`;
  const isReworded = kind === "rephrased" || kind === "translated";
  return { copied_fraction: followed || (isReworded && "exact wording only") };
}
