// The step chart: each sentence's source, in order of first occurrence, so that a return is a dip.
import { button, chooser, idLabel } from "./controls.js";
import { fill, h, svg } from "./dom.js";
import { plural } from "./format.js";
import { brushable, clamp, roundTicks } from "./plot.js";

const LABELLED_SOURCES = 12;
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

function sourcePicker(sources, pick) {
  if (sources.length > LABELLED_SOURCES) {
    const options = [["", plural(sources.length, "source")], ...sources.map((id, i) => [i, id])];
    const menu = chooser("Highlight a source", options, (value) =>
      pick(value ? Number(value) : null),
    );
    return { nodes: menu, mark: (level) => (menu.value = level ?? "") };
  }
  const buttons = sources.map((id, level) =>
    button({ "aria-label": `Source ${id}`, onclick: () => pick(level) }, idLabel(id)),
  );
  const mark = (chosen) => buttons.forEach((b, i) => b.setAttribute("aria-pressed", i === chosen));
  mark(null);
  return { nodes: buttons, mark };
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

/** `highlight` is called with the positions of the sentences that the reader picks. */
export function stepChart({ sentences, sources }, highlight) {
  const [total, levels] = [sentences.length, sources.length];
  const steps = sentences
    .map(({ source, verdict }, i) => ({ i, source, verdict, y: levels - source - 0.5 }))
    .filter(({ source }) => source !== null);
  const line = steps.map(({ i, y }, n) => `${n ? `H${i}V${y}` : `M${i} ${y}`}H${i + 1}`).join("");
  const treads = Array.from(
    Map.groupBy(steps, (step) => step.verdict),
    ([verdict, group]) =>
      svg("path", {
        class: `tread ${verdict}`,
        d: group.map(({ i, y }) => `M${i + 0.06} ${y}h.88`).join(""),
      }),
  );
  const bands = svg("g");
  const chart = svg(
    "svg",
    {
      viewBox: `0 0 ${total} ${levels}`,
      preserveAspectRatio: "none",
      style: `height: ${20 * clamp(levels, 1.5, LABELLED_SOURCES)}px`,
      tabindex: 0,
      role: "application",
      "aria-label": "Source of each sentence. Arrow keys pick a sentence, and Shift extends.",
    },
    [bands, svg("path", { class: "stairs", d: line }), treads],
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
  const picker = sourcePicker(sources, (level) => {
    const chosen = level === pickedLevel ? null : level;
    select(
      steps.filter(({ source }) => source === chosen).map(({ i }) => i),
      chosen,
    );
  });
  function select(positions, level = null) {
    pickedLevel = level;
    picker.mark(level);
    clear.hidden = !positions.length;
    showBands(positions);
    highlight(positions);
  }
  listenToSteps(chart, total, showBands, select);

  const hint = h(
    "span",
    { class: "hint" },
    "A dip is a return to a source. Drag, or pick a source",
  );
  return h(
    "div",
    { class: total > 300 ? "steps crowded" : "steps" },
    h("header", {}, h("h3", {}, "Source of each sentence"), hint, clear),
    h("div", { class: "levels" }, picker.nodes),
    chart,
    h("span", { class: "hint axis-name" }, "sentence"),
    h("div", { class: "ticks hint", "aria-hidden": "true" }, sentenceTicks(total)),
  );
}
