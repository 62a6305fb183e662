// The paper's view: the text, a sentence a row, marked against its neighbours.
import { sourceLabel } from "./attribution.js";
import { arrowKeys, button, pager, sentenceBadge, toggle } from "./controls.js";
import { fill, h, refill, scrollInside } from "./dom.js";
import { directionOf, plural } from "./format.js";
import { readTokens, SPAN_NAMES, spanLayers, tokenLayer } from "./marks.js";
import { firstRank, matchOf, pairPanel } from "./pair.js";
import { relationOf, stepChart } from "./steps.js";
import { templateLayer } from "./text.js";

/**
 * The small chart after a sentence: a bar for each neighbour's distance, nearest at the left.
 * `top` is the distance of a full bar. `choose` gets a rank, and whether it was only hovered.
 */
function neighborBars(distances, top, sentenceNumber, choose) {
  const bars = distances.map((distance, rank) => {
    const label = `Neighbour ${rank + 1}, distance ${distance.toFixed(3)}`;
    return button(
      {
        class: "bar",
        "aria-label": label,
        "aria-pressed": "false",
        title: label,
        // Not pointerenter, which also fires when the page scrolls under a resting pointer.
        onpointermove: (event) => event.pointerType === "mouse" && choose(rank, true),
        onfocus: (event) => event.target.matches(":focus-visible") && choose(rank, false),
        onclick: () => choose(rank, false),
      },
      h("i", { style: `height: ${top ? Math.min(100, (100 * distance) / top) : 0}%` }),
    );
  });
  const onkeydown = arrowKeys(bars, "ArrowLeft", "ArrowRight");
  const label = `Neighbours of sentence ${sentenceNumber}`;
  return h(
    "span",
    { class: "bars", dir: "ltr", role: "toolbar", "aria-label": label, onkeydown },
    bars,
  );
}

const SENTENCES_A_PAGE = 50;
const TWO_COLUMNS_FROM = 600;

function readingKey({ store, detail }) {
  const option = (name, label, title) =>
    toggle(label, title, store.state[name], (value) => store.set({ [name]: value }));
  const kinds = new Set(detail.spans.map(({ kind }) => kind));
  const hasBars = detail.sentences.some(({ distances }) => distances.length);
  const rule = "Any two tokens under 5 edits apart match partly";
  return [
    h(
      "p",
      { class: "legend" },
      h("span", { class: "exact" }, "exact"),
      h("span", { class: "partial" }, "partial"),
      Array.from(kinds, (kind) => h("mark", { class: `copied ${kind}-span` }, SPAN_NAMES[kind])),
      hasBars && h("span", {}, "Bars: nearest corpus sentences"),
    ),
    h(
      "p",
      { class: "toggles" },
      option("paperRule", "Paper's partial rule", rule),
      hasBars && option("commonScale", "Common scale", "Draw every sentence's bars to one scale"),
    ),
  ];
}

function sentenceWords({ detail, text, store }, sentence, rank) {
  const { start, end, layout, indent } = sentence;
  const grades = matchOf(sentence, rank)?.marks[1] ?? "";
  const tokens = readTokens(layout, grades, start, store.state.paperRule);
  const spans = detail.spans.filter((span) => span.start < end && span.end > start);
  const layers = [...spanLayers(spans), templateLayer(detail.templates), tokenLayer(tokens)];
  return [indent, text.marked(start, end, layers)];
}

/** What stands between a sentence and the one before: templates, and the name of a new field. */
function rowLead({ detail, text }, position) {
  const [from, to] = [detail.sentences[position - 1]?.end ?? 0, detail.sentences[position].start];
  const names = detail.fields.filter(({ start }) => start >= from && start <= to);
  const templates = detail.templates.filter(({ start, end }) => start < to && end > from);
  return [...names, ...templates]
    .sort((a, b) => a.start - b.start)
    .map(({ name, start, end }) =>
      name === undefined
        ? h("li", { class: "lead template" }, text.marked(Math.max(start, from), Math.min(end, to)))
        : h("li", { class: "lead field-name" }, name),
    );
}

function sentenceRow(reading, position, choose) {
  const { detail, store, text } = reading;
  const sentence = detail.sentences[position];
  const { distances, verdict, source, parts = [], start, end, indent } = sentence;
  const rank = firstRank(sentence);
  const top = store.state.commonScale ? store.payload.maxDistance : distances.at(-1);
  const bars =
    distances.length > 0 &&
    neighborBars(distances, top, position + 1, (rank, hovered) =>
      choose({ position, rank }, !hovered),
    );
  const open = (span) => () => choose({ position, rank, span }, true);
  const spanButton = (span) =>
    button(
      { class: "link", "data-key": `span-${detail.spans.indexOf(span)}`, onclick: open(span) },
      `${SPAN_NAMES[span.kind]} of ${plural(span.words, "word")}`,
    );
  const from = detail.sentences[position - 1]?.end ?? 0;
  const words = h(
    indent === undefined ? "span" : "code",
    // A drag that selects words ends in a click too.
    { class: "words", onclick: () => String(getSelection()) || choose({ position, rank }, true) },
    sentenceWords(reading, sentence, rank),
  );
  return h(
    "li",
    { class: "sentence", dir: directionOf(text.slice(start, end)) },
    h("span", { class: "number" }, position + 1),
    h("p", { class: "prose", dir: "auto" }, words, " ", bars),
    h(
      "p",
      { class: "facts hint", dir: "ltr" },
      verdict ? sentenceBadge(...relationOf(sentence)) : !bars && "not scored",
      bars && rank !== null && h("span", {}, `distance ${distances[rank].toFixed(3)}`),
      source !== null &&
        button({ class: "link origin", onclick: open() }, "source ", sourceLabel(detail, source)),
      parts.map(([level]) => level !== source && h("span", {}, "and ", sourceLabel(detail, level))),
      source === null &&
        detail.named.length > 0 &&
        ["verbatim", "edited"].includes(verdict) &&
        h("span", {}, "too slight or too common to name a source"),
      detail.spans.filter((span) => span.start >= from && span.start < end).map(spanButton),
    ),
  );
}

/** `start(target)` is for once it is on the page. The target may name a `span`. */
export function sentenceView(reading) {
  const { sentences, spans, opening } = reading.detail;
  const list = h("div", { class: "sentences" });
  const pair = pairPanel(reading, release);
  const columns = h("div", { class: "columns", onkeydown }, list);
  const steps = stepChart(reading.detail, highlight);
  // A choice is pinned once it was asked for by more than a hover, and hovers then leave it alone.
  let [page, rows, choice, pinned, opener, highlighted] = [
    0,
    new Map(),
    null,
    false,
    null,
    new Set(),
  ];
  const isNarrow = () => columns.clientWidth < TWO_COLUMNS_FROM;

  // Without room beside the text, the panel opens under its sentence, where it covers nothing.
  function placePanel() {
    const home = isNarrow() ? pinned && rows.get(choice.position) : columns;
    columns.classList.toggle("narrow", isNarrow());
    if (!home) pair.element.remove();
    else if (pair.element.parentNode !== home) home.append(pair.element);
  }

  // A row is underlined against its source, unless another neighbour is chosen.
  function markChoice(chosen) {
    const row = rows.get(choice?.position);
    if (!row) return;
    const sentence = sentences[choice.position];
    const rank = chosen ? choice.rank : firstRank(sentence);
    row.classList.toggle("chosen", chosen);
    fill(row.querySelector(".words"), sentenceWords(reading, sentence, rank));
    row.querySelectorAll(".bar").forEach((bar, i) => {
      bar.setAttribute("aria-pressed", chosen && !choice.span && i === rank);
      bar.tabIndex = i === (rank ?? 0) ? 0 : -1;
    });
  }

  async function choose(next, asked) {
    const same = ["position", "rank", "span"].every((name) => next[name] === choice?.[name]);
    if (!asked && (same || pinned)) return;
    markChoice(false);
    [choice, pinned, opener] = [next, asked, columns.getRootNode().activeElement];
    // A click on words focuses nothing, so Escape may be pressed anywhere on the page.
    if (asked) document.addEventListener("keydown", onkeydown);
    markChoice(true);
    placePanel();
    await pair.show(choice, pinned);
    if (asked && isNarrow()) rows.get(choice.position)?.scrollIntoView({ block: "nearest" });
  }

  function onkeydown({ key }) {
    if (!columns.isConnected) document.removeEventListener("keydown", onkeydown);
    else if (key === "Escape" && pinned) release();
  }

  function release() {
    // The focus comes first, since a bar that gets it pins its neighbour.
    if (pair.element.matches(":focus-within")) {
      const row = rows.get(choice.position);
      (row?.contains(opener) ? opener : row?.querySelector("button:not([tabindex='-1'])"))?.focus();
    }
    pinned = false;
    placePanel();
    pair.show(choice, false);
  }

  function markHighlight() {
    list.classList.toggle("narrowed", highlighted.size > 0);
    rows.forEach((row, position) => row.classList.toggle("highlighted", highlighted.has(position)));
  }

  function turnTo(next) {
    page = next;
    const first = page * SENTENCES_A_PAGE;
    const shown = sentences.slice(first, first + SENTENCES_A_PAGE);
    rows = new Map(shown.map((_, i) => [first + i, sentenceRow(reading, first + i, choose)]));
    const items = Array.from(rows, ([position, row]) => [rowLead(reading, position), row]);
    const pages = pager("sentences", page, SENTENCES_A_PAGE, sentences.length, (next) => {
      turnTo(next);
      list.scrollTop = 0;
    });
    refill(list, pages, h("ol", {}, items));
    markChoice(true);
    markHighlight();
    placePanel();
  }

  function goTo(position, span) {
    if (!rows.has(position)) turnTo(Math.floor(position / SENTENCES_A_PAGE));
    pinned = false;
    choose({ position, rank: firstRank(sentences[position]), span }, Boolean(span));
    scrollInside(list, rows.get(position));
  }

  function highlight(positions, scroll) {
    highlighted = new Set(positions);
    if (positions.length) goTo(positions[0]);
    markHighlight();
    if (scroll) rows.get(positions[0])?.scrollIntoView({ block: "nearest" });
  }

  new ResizeObserver(() => requestAnimationFrame(() => choice && placePanel())).observe(columns);
  return {
    key: readingKey(reading),
    nodes: [steps?.element, columns],
    start({ span }) {
      const position = sentences.findIndex(({ end }) => end > spans[span]?.start);
      goTo(position < 0 ? opening : position, spans[span]);
      steps?.reveal(choice.position);
      return (opener = list.querySelector(`[data-key=span-${span}]`));
    },
    redraw() {
      turnTo(page);
      pair.show(choice, pinned);
    },
  };
}
