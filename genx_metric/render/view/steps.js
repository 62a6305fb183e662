// The step chart: each sentence's source, in order of first occurrence, so that a return is a dip.
import { sourceLabel } from "./attribution.js";
import { arrowKeys, button } from "./controls.js";
import { fill, h, scrollInside, svg } from "./dom.js";
import { brushable, clamp, roundTicks } from "./plot.js";

/** What a sentence may be called, with the verdict whose colour that takes. */
const SENTENCE_LABELS = {
  verbatim: "verbatim",
  edited: "edited",
  renamed: "edited",
  "partly copied": "edited",
  paraphrased: "paraphrased",
  rephrased: "paraphrased",
  novel: "novel",
};

/** How a sentence relates to its source: a verdict for its colour, and then its label. */
export const relationOf = ({ verdict, label = verdict }) => [SENTENCE_LABELS[label], label];
const STEP_KEYS = { ArrowRight: 1, ArrowLeft: -1 };

function runOf(a, b) {
  return Array.from({ length: Math.abs(a - b) + 1 }, (_, i) => Math.min(a, b) + i);
}

function sentenceTicks(total) {
  const numbers = total <= 16 ? runOf(1, total) : roundTicks(total, 8);
  return numbers
    .filter((number) => number >= 1 && number <= total)
    .map((number) => h("span", { style: `left: ${(100 * (number - 0.5)) / total}%` }, number));
}

function colourKey(steps) {
  const shown = Object.keys(SENTENCE_LABELS).filter((name) => steps.some((s) => s.label === name));
  const entries = Array.from(
    Map.groupBy(shown, (name) => SENTENCE_LABELS[name]),
    ([verdict, names]) => h("span", {}, h("i", { class: `swatch ${verdict}` }), names.join(", ")),
  );
  return h("p", { class: "legend" }, entries);
}

/** A sentence's treads. One with several sources is divided among them. */
function treadsOf(sentence, i, levels) {
  const [verdict, label] = relationOf(sentence);
  const parts = sentence.parts ?? (sentence.source === null ? [] : [[sentence.source, 1]]);
  let to = i;
  return parts.map(([source, share]) => {
    const from = to;
    return { i, source, verdict, label, from, to: (to += share), y: levels - source - 0.5 };
  });
}

function listenToSteps(chart, total, showBands, select) {
  const at = ({ x }) => clamp(Math.floor(x), 0, total - 1);
  let [anchor, cursor] = [0, -1];
  const selectRun = (from, to) => {
    [anchor, cursor] = [from, to];
    select(runOf(from, to));
  };
  brushable(chart, {
    drag: (from, to) => showBands(runOf(at(from), at(to))),
    brush: (from, to) => selectRun(at(from), at(to)),
    click: (point) => selectRun(at(point), at(point)),
    cancel: () => select([]),
  });
  chart.addEventListener("keydown", (event) => {
    if (event.key === "Escape") select([]);
    if (!(event.key in STEP_KEYS)) return;
    event.preventDefault();
    const next = clamp(cursor + STEP_KEYS[event.key], 0, total - 1);
    selectRun(event.shiftKey ? anchor : next, next);
  });
}

/**
 * The chart, or null if no sentence has a source. `highlight` is called with the positions of the
 * sentences that the reader picks, and whether to scroll to them.
 */
export function stepChart(detail, highlight = () => {}) {
  const { sentences, sources } = detail;
  if (!sources.length) return null;
  const [total, levels] = [sentences.length, sources.length];
  const steps = sentences.flatMap((sentence, i) => treadsOf(sentence, i, levels));
  const joined = (n) => steps[n - 1]?.i >= steps[n].i - 1;
  const line = steps.map(({ from, to, y }, n) => `${joined(n) ? "V" : `M${from} `}${y}H${to}`);
  const tread = ({ from, to, y }) => `M${from + 0.06 * (to - from)} ${y}h${0.88 * (to - from)}`;
  const treads = Array.from(
    Map.groupBy(steps, (step) => step.verdict),
    ([verdict, group]) =>
      svg("path", {
        class: `tread ${verdict}`,
        d: group.map(tread).join(""),
      }),
  );
  const bands = svg("g");
  const chart = svg(
    "svg",
    {
      viewBox: `0 0 ${total} ${levels}`,
      preserveAspectRatio: "none",
      tabindex: 0,
      role: "application",
      "aria-label": "Source of each sentence. Arrow keys pick a sentence, and Shift extends.",
    },
    [bands, svg("path", { class: "stairs", d: line.join("") }), treads],
  );

  let pickedLevel = null;
  const showBands = (positions) =>
    fill(
      bands,
      svg("path", { class: "band", d: positions.map((i) => `M${i} 0h1v${levels}h-1Z`).join("") }),
    );
  const clear = button(
    { class: "link", hidden: true, onclick: () => select([]) },
    "Clear highlight",
  );
  function pick(level) {
    const positions = steps.filter(({ source }) => source === level).map(({ i }) => i);
    if (level === pickedLevel) select([]);
    else select(positions, level);
  }
  const labels = sources.map((id, level) =>
    button(
      { "aria-label": `Source ${id}`, "aria-pressed": "false", onclick: () => pick(level) },
      sourceLabel(detail, level),
    ),
  );
  const onkeydown = arrowKeys(labels, "ArrowDown", "ArrowUp");
  const box = h(
    "div",
    { class: "steps-box" },
    h("div", { class: "levels", onkeydown }, labels.toReversed()),
    h("div", { class: "steps-plot" }, chart),
    h("span", { class: "hint axis-name" }, "sentence"),
    h("div", { class: "ticks hint", "aria-hidden": "true" }, sentenceTicks(total)),
  );
  const reveal = (position) => scrollInside(box, labels[sentences[position]?.source ?? 0]);
  function select(positions, level = null) {
    pickedLevel = level;
    labels.forEach((label, i) => label.setAttribute("aria-pressed", i === level));
    clear.hidden = !positions.length;
    showBands(positions);
    highlight(positions, level !== null);
  }
  listenToSteps(chart, total, showBands, select);

  const hint = h("span", { class: "hint" }, "Drag, or pick a source");
  const element = h(
    "div",
    { class: total > 300 ? "steps crowded" : "steps" },
    h("header", {}, h("h3", {}, "Source of each sentence"), hint, clear, colourKey(steps)),
    box,
  );
  return { element, reveal };
}
