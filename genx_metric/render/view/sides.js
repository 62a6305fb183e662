// A prediction beside its sources, with each shared passage linked to its place in them.
import { button, idLabel, notice } from "./controls.js";
import { fill, h, scrollInside, svg } from "./dom.js";
import { count, plural } from "./format.js";
import { clamp } from "./plot.js";
import { foldLayer, layer, readText, structureLayers, templateLayer, tint } from "./text.js";

/** The main source has a colour of its own, and the others take turns at three more. */
function passageClass({ kind, source }, position = source) {
  return position && kind !== "input" ? `${kind} tone-${position % 3}` : kind;
}

/**
 * The bands between two scrolling panes, each joining a passage to its place in a source.
 * `ends` gives a passage's elements in each pane.
 */
function linkBands(panes, passages, ends, chosen) {
  const element = svg("svg", { class: "links", "aria-hidden": "true" });

  function draw() {
    const { top, width, height } = element.getBoundingClientRect();
    const reach = (marks) =>
      [marks[0].getBoundingClientRect().top, marks.at(-1).getBoundingClientRect().bottom].map((y) =>
        clamp(y - top, 0, height),
      );
    const band = (passage) => {
      const both = ends(passage);
      if (!both.every((marks) => marks.length)) return null;
      const [[a, b], [c, d]] = both.map(reach);
      const isChosen = passage === chosen();
      if (a === b || (c === d && !isChosen)) return null;
      const middle = width / 2;
      return svg("path", {
        class: `${passageClass(passage)}${isChosen ? " chosen" : ""}`,
        d: `M0 ${a}C${middle} ${a} ${middle} ${c} ${width} ${c}V${d}C${middle} ${d} ${middle} ${b} 0 ${b}Z`,
      });
    };
    fill(element, width > 0 && passages.map(band));
  }

  const observer = new ResizeObserver(draw);
  for (const pane of panes) {
    pane.addEventListener("scroll", draw, { passive: true });
    for (const part of [pane, ...pane.children]) observer.observe(part);
  }
  return { element, draw };
}

const WIDE_CONTEXT = 1500;
const NARROW_CONTEXT = 120;
const SIDE_KEY = {
  copied: ["passage", "copied"],
  changed: ["changed", "differs"],
  renamed: ["renamed", "renamed"],
  rephrased: ["passage rephrased", "rephrased"],
  shared: ["shared", "shared word"],
  secret: ["passage secret", "recited secret"],
  input: ["passage input", "from its input"],
  template: ["template", "not judged, such as a template"],
};

function sideKey({ sides, templates }) {
  const marks = [sides, ...sides.sources].flatMap((side) => side.marks);
  const kinds = new Set([...sides.passages, ...marks].map(({ kind }) => kind));
  if (kinds.has("verbatim") || kinds.has("edited")) kinds.add("copied");
  if (templates.length) kinds.add("template");
  const several = sides.sources.filter(({ id }) => id !== null).length > 1;
  const shown = Object.entries(SIDE_KEY).filter(([kind]) => kinds.has(kind));
  return h(
    "p",
    { class: "legend" },
    shown.map(([, [name, label]]) => h("span", { class: name }, label)),
    several && h("span", {}, "Colours tell sources apart"),
  );
}

function renamingList({ renamings }) {
  const items = renamings.map(([old, name]) => h("code", {}, `${old} → ${name}`));
  return items.length > 0 && h("p", { class: "renamings hint" }, "Renamed:", items);
}

/** Marks each range, and keeps its elements in `drawn`. A field's end cuts one in several. */
function passageLayer(ranges, drawn, choose, source) {
  return layer(ranges, (range, inside) => {
    const attributes = { class: `passage ${passageClass(range, source)}`, tabindex: -1 };
    const mark = h("mark", { ...attributes, onclick: () => choose(range) }, inside());
    drawn.set(range, [...(drawn.get(range) ?? []), mark]);
    return mark;
  });
}

function sourceSection(source, quote, text, context, passages) {
  const { id, duplicates, places, code, marks } = source;
  const layers = [
    foldLayer(text, places, context),
    ...structureLayers(text, quote.fields, code),
    passages,
    tint(marks),
  ];
  return h(
    "section",
    { class: "side-source" },
    h(
      "h3",
      {},
      id === null ? "Its input" : h("span", {}, "Corpus document ", idLabel(id)),
      duplicates > 0 && h("span", { class: "hint" }, plural(duplicates, "duplicate")),
    ),
    h("div", { class: "source-text prose", dir: "auto" }, text.marked(0, text.length, layers)),
  );
}

/** `start(target)` is for once it is on the page. The target may name a `source` or a `span`. */
export async function sideBySide({ store, detail, text, revealed }) {
  const { passages, sources, marks, moreSources } = detail.sides;
  const quotes = await Promise.all(sources.map(({ quote }) => store.quote(quote)));
  const placeOf = ({ source, at }) => sources[source].places.findLast(({ start }) => start <= at);
  const passageAt = (place) => passages.find((passage) => placeOf(passage) === place);
  const drawn = new Map();
  const ends = (passage) => [passage, placeOf(passage)].map((range) => drawn.get(range) ?? []);
  let chosen = null;

  const fromLeft = passageLayer(passages, drawn, (passage) => choose(passage, 0));
  const fromRight = ({ places }, i) =>
    passageLayer(places, drawn, (place) => choose(passageAt(place), 1), i);
  const layers = [
    foldLayer(text, passages, WIDE_CONTEXT),
    ...structureLayers(text, detail.fields, detail.code),
    fromLeft,
    tint(marks),
    templateLayer(detail.templates),
  ];
  const context = sources.length > 1 ? NARROW_CONTEXT : WIDE_CONTEXT;
  const sections = sources.map((source, i) =>
    sourceSection(source, quotes[i], readText(quotes[i], revealed), context, fromRight(source, i)),
  );
  const pane = (name, label, ...children) =>
    h("div", { class: `side ${name}`, tabindex: 0, role: "group", "aria-label": label }, children);
  const panes = [
    pane(
      "own",
      "This document",
      h("h3", {}, "This document"),
      h("div", { class: "prose", dir: "auto" }, text.marked(0, text.length, layers)),
    ),
    pane(
      "theirs",
      "Its sources",
      sections,
      moreSources > 0 && notice(`${plural(moreSources, "more source")} not shown here.`),
    ),
  ];
  const bands = linkBands(panes, passages, ends, () => passages.length > 1 && chosen);
  const counter = h("span", { class: "hint", role: "status" });

  /** Bring a passage into view on both sides, or level the other with the side that was clicked. */
  function choose(passage, clicked = null) {
    if (!passage) return;
    if (chosen)
      ends(chosen)
        .flat()
        .forEach((mark) => mark.classList.remove("chosen"));
    chosen = passage;
    const both = ends(passage);
    if (passages.length > 1) both.flat().forEach((mark) => mark.classList.add("chosen"));
    both.forEach(([mark], side) => side !== clicked && mark && scrollInside(panes[side], mark));
    counter.textContent = `Passage ${count(passages.indexOf(passage) + 1)} of ${count(passages.length)}`;
    bands.draw();
  }

  function start({ source, span }) {
    const position = Math.max(
      0,
      sources.findIndex(({ id }) => id === source),
    );
    const { start = Infinity, end } = detail.spans[span] ?? {};
    const overlap = (passage) => Math.min(end, passage.end) - Math.max(start, passage.start);
    const [inSpan] = passages.filter((p) => overlap(p) > 0).sort((a, b) => overlap(b) - overlap(a));
    scrollInside(panes[1], sections[position]);
    choose(inSpan ?? passages.find((passage) => passage.source === position));
    return inSpan && ends(inSpan)[0][0];
  }

  const stepper = (name, mark, step) => {
    const onclick = () => choose(passages.at((passages.indexOf(chosen) + step) % passages.length));
    return button({ "aria-label": `${name} passage`, onclick }, mark);
  };
  const steppers = [stepper("Previous", "‹", -1), counter, stepper("Next", "›", 1)];
  return {
    start,
    key: [sideKey(detail), passages.length > 1 && h("div", { class: "stepper" }, steppers)],
    nodes: [renamingList(detail), h("div", { class: "sides" }, panes[0], bands.element, panes[1])],
  };
}
