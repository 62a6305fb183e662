// A prediction beside its sources, with each shared passage linked to its place in them.
import { rowTitle, sourceNumber, sourceTone, TRAINING_ROW } from "./attribution.js";
import { button, notice } from "./controls.js";
import { fill, h, scrollInside, svg } from "./dom.js";
import { capitalized, count, plural } from "./format.js";
import { clamp } from "./plot.js";
import { foldLayer, layer, readText, structureLayers, templateLayer, tint } from "./text.js";

/**
 * The bands between two scrolling panes, each joining a passage to its place in a source.
 * `ends` gives a passage's elements in each pane.
 */
export function linkBands(panes, passages, { ends, chosen }) {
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
        class: `${passage.kind}${isChosen ? " chosen" : ""}`,
        ...sourceTone(passage.number),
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
  translated: ["passage translated", "translated"],
  shared: ["shared", "shared word"],
  secret: ["passage secret", "recited secret"],
  input: ["passage input", "from its input"],
  template: ["template", "not judged, such as a template"],
};

function sideKey({ sides, templates, named }) {
  const marks = [sides, ...sides.sources].flatMap((side) => side.marks);
  const kinds = new Set([...sides.passages, ...marks].map(({ kind }) => kind));
  if (kinds.has("verbatim") || kinds.has("edited")) kinds.add("copied");
  if (templates.length) kinds.add("template");
  const shown = Object.entries(SIDE_KEY).filter(([kind]) => kinds.has(kind));
  return h(
    "p",
    { class: "legend" },
    shown.map(([, [name, label]]) => h("span", { class: name }, label)),
    named.length > 1 && h("span", {}, "Numbers and colours tell sources apart"),
  );
}

/** A generation renames its source, while a training row renames the item that it leaks. */
function renamingList({ renamings, sides }, { own, isItem }) {
  const pairs = renamings.map((pair) => (isItem ? pair.toReversed() : pair));
  const items = pairs.map(([old, name]) => h("code", {}, `${old} → ${name}`));
  const where = isItem ? TRAINING_ROW : own;
  const title = `Renamed in the ${where.toLowerCase()}:`;
  const isShown = sides.marks.some(({ kind }) => kind === "renamed");
  return isShown && h("p", { class: "renamings hint" }, title, items);
}

/** Marks each range, and keeps its elements in `drawn`. A field's end cuts one in several. */
function linkedLayer(ranges, drawn, tag, attributesOf, choose) {
  return layer(ranges, (range, inside) => {
    const onclick = (event) => {
      event.stopPropagation();
      choose(range);
    };
    const mark = h(tag, { ...attributesOf(range), onclick }, inside());
    drawn.set(range, [...(drawn.get(range) ?? []), mark]);
    return mark;
  });
}

function sourceSection(source, quote, text, context, { named }, links) {
  const { id, number, duplicates, places, code, marks } = source;
  const layers = [
    foldLayer(text, places, context),
    ...structureLayers(text, quote.fields, code),
    ...links,
    tint(marks),
  ];
  const words = named.length > 1 && named[number - 1]?.words;
  const facts = [
    words !== false && number && (words ? plural(words, "word") : "adds no words of its own"),
    duplicates > 0 && plural(duplicates, "duplicate"),
  ].filter(Boolean);
  return h(
    "section",
    { class: "side-source" },
    h(
      "h3",
      {},
      id === null ? "Its input" : h("span", {}, sourceNumber(number, named), rowTitle(id)),
      facts.length > 0 && h("span", { class: "hint" }, facts.join(" · ")),
    ),
    h("div", { class: "source-text prose", dir: "auto" }, text.marked(0, text.length, layers)),
  );
}

/**
 * Ranges of the prediction, each linked to a place in a source: its passages, or its differences.
 * `placesOf` gives a source's places, and `changed` is called with the chosen range.
 */
function linkedRanges(noun, ranges, sources, placesOf, panes, changed) {
  const drawn = new Map();
  const placeOf = ({ source, at }) =>
    source === null ? null : placesOf(sources[source]).findLast(({ start }) => start <= at);
  const ends = (range) => [range, placeOf(range)].map((each) => drawn.get(each) ?? []);
  const counter = h("span", { class: "hint", role: "status" }, plural(ranges.length, noun));
  const isMarked = noun !== "passage" || ranges.length > 1;
  let chosen = null;

  /** Bring a range into view on both sides, or level the other with the side that was clicked. */
  function choose(range, clicked = null, scroll = true) {
    if (!range) return;
    for (const mark of chosen ? ends(chosen).flat() : []) mark.classList.remove("chosen");
    chosen = range;
    const both = ends(range);
    if (isMarked) both.flat().forEach((mark) => mark.classList.add("chosen"));
    for (const [side, [mark]] of scroll ? both.entries() : []) {
      if (side !== clicked && mark) scrollInside(panes[side], mark);
    }
    const [position, total] = [ranges.indexOf(range) + 1, ranges.length].map(count);
    counter.textContent = `${capitalized(noun)} ${position} of ${total}`;
    changed(range);
  }

  function step(name, mark, way) {
    const from = () => (chosen ? ranges.indexOf(chosen) : way < 0 ? 0 : -1);
    const onclick = () => choose(ranges.at((from() + way) % ranges.length));
    const label = `${name} ${noun}`;
    return button({ "aria-label": label, title: label, onclick }, mark);
  }

  const rangeAt = (place) => ranges.find((range) => placeOf(range) === place);
  return {
    choose,
    ends,
    chosen: () => isMarked && chosen,
    stepper:
      isMarked &&
      ranges.length > 0 &&
      h("div", { class: "stepper" }, step("Previous", "‹", -1), counter, step("Next", "›", 1)),
    ownLayer: (tag, attributesOf) =>
      linkedLayer(ranges, drawn, tag, attributesOf, (range) => choose(range, 0)),
    sourceLayer: (source, tag, attributesOf) =>
      linkedLayer(placesOf(source), drawn, tag, attributesOf, (place) => choose(rangeAt(place), 1)),
  };
}

/** `start(target)` is for once it is on the page. The target may name a `source` or a `span`. */
export async function sideBySide({ store, detail, text, revealed, roles }) {
  const { passages, differences, sources, marks, moreSources } = detail.sides;
  const quotes = await Promise.all(sources.map(({ quote }) => store.quote(quote)));
  const panes = [];
  const linked = (noun, ranges, placesOf, changed) =>
    linkedRanges(noun, ranges, sources, placesOf, panes, changed);
  const shared = linked(
    "passage",
    passages,
    ({ places }) => places,
    () => bands.draw(),
  );
  const edits = linked(
    "difference",
    differences,
    (source) => source.differences,
    ({ start }) =>
      shared.choose(
        passages.find(({ end }) => start < end),
        null,
        false,
      ),
  );

  const shade = ({ kind }, { number }) => ({
    class: `passage ${kind}`,
    tabindex: -1,
    ...sourceTone(number),
  });
  const numbered = (passage) => ({
    ...shade(passage, passage),
    "data-number": detail.named.length > 1 && passage.number,
  });
  const edit = () => ({ class: "difference" });
  const layers = [
    foldLayer(text, passages, WIDE_CONTEXT),
    ...structureLayers(text, detail.fields, detail.code),
    shared.ownLayer("mark", numbered),
    edits.ownLayer("span", edit),
    tint(marks),
    templateLayer(detail.templates),
  ];
  const context = sources.length > 1 ? NARROW_CONTEXT : WIDE_CONTEXT;
  const sections = sources.map((source, i) =>
    sourceSection(source, quotes[i], readText(quotes[i], revealed), context, detail, [
      shared.sourceLayer(source, "mark", (place) => shade(place, source)),
      edits.sourceLayer(source, "span", edit),
    ]),
  );
  const pane = (name, label, ...children) =>
    h("div", { class: `side ${name}`, tabindex: 0, role: "group", "aria-label": label }, children);
  panes.push(
    pane(
      "own",
      roles.own,
      h("h3", {}, roles.own),
      h("div", { class: "prose", dir: "auto" }, text.marked(0, text.length, layers)),
    ),
    pane(
      "theirs",
      "Its sources",
      sections,
      moreSources > 0 && notice(`${plural(moreSources, "more source")} not shown here.`),
    ),
  );
  const bands = linkBands(panes, passages, shared);

  function start({ source, span }) {
    const position = Math.max(
      0,
      sources.findIndex(({ id }) => id === source),
    );
    const { start = Infinity, end } = detail.spans[span] ?? {};
    const overlap = (passage) => Math.min(end, passage.end) - Math.max(start, passage.start);
    const [inSpan] = passages.filter((p) => overlap(p) > 0).sort((a, b) => overlap(b) - overlap(a));
    scrollInside(panes[1], sections[position]);
    shared.choose(inSpan ?? passages.find((passage) => passage.source === position));
    return inSpan && shared.ends(inSpan)[0][0];
  }

  const steppers = [shared.stepper, edits.stepper].filter(Boolean);
  return {
    start,
    key: [sideKey(detail), steppers.length > 0 && h("div", { class: "steppers" }, steppers)],
    nodes: [
      renamingList(detail, roles),
      h("div", { class: "sides" }, panes[0], bands.element, panes[1]),
    ],
  };
}
