// The document's text, a sentence a row, marked against its neighbours.
import { neighborBars } from "./bars.js";
import { button, idLabel, pager, sentenceBadge } from "./controls.js";
import { fill, h, refill } from "./dom.js";
import { directionOf, plural } from "./format.js";
import { markedText, readTokens } from "./marks.js";

const SENTENCES_A_PAGE = 50;

function sentenceWords({ detail, slice, store }, sentence, rank) {
  const { start, end, layout, neighbors } = sentence;
  const tokens = readTokens(layout, neighbors[rank]?.marks[1] ?? "", start, store.state.paperRule);
  const spans = detail.spans.filter((span) => span.start < end && span.end > start);
  return markedText(slice, start, end, tokens, spans);
}

function sentenceRow(reading, position, choose) {
  const { detail, store } = reading;
  const sentence = detail.sentences[position];
  const { distances, verdict, source, start, end } = sentence;
  const top = store.state.commonScale ? store.payload.maxDistance : distances.at(-1);
  const bars =
    distances.length > 0 &&
    neighborBars(distances, top, position + 1, (rank, hovered) =>
      choose({ position, rank }, !hovered),
    );
  const spanButton = (span) =>
    button(
      { class: "link", onclick: () => choose({ position, rank: 0, span }, true) },
      `${span.common ? "common" : "copied"} span of ${plural(span.words, "word")}`,
    );
  const words = h("span", { class: "words" }, sentenceWords(reading, sentence, 0));
  return h(
    "li",
    { class: "sentence", dir: directionOf(reading.slice(start, end)) },
    h("span", { class: "number" }, position + 1),
    h("p", { class: "prose", dir: "auto" }, words, " ", bars),
    h(
      "p",
      { class: "facts hint", dir: "ltr" },
      verdict ? sentenceBadge(verdict) : !bars && "not scored",
      bars && h("span", {}, `distance ${distances[0].toFixed(3)}`),
      source !== null && h("span", {}, "source ", idLabel(detail.sources[source])),
      detail.spans.filter((span) => span.start >= start && span.start < end).map(spanButton),
    ),
  );
}

/** `showPair` gets the reader's choice, and whether they asked for it by more than a hover. */
export function sentenceList(reading, showPair) {
  const { sentences, spans, opening } = reading.detail;
  const element = h("div", { class: "sentences" });
  let [page, rows, choice, highlighted] = [0, new Map(), null, new Set()];

  // A row is underlined against its nearest neighbour, unless another is chosen.
  function markChoice(chosen) {
    const row = rows.get(choice?.position);
    if (!row) return;
    const rank = chosen ? choice.rank : 0;
    row.classList.toggle("chosen", chosen);
    fill(row.querySelector(".words"), sentenceWords(reading, sentences[choice.position], rank));
    row.querySelectorAll(".bar").forEach((bar, i) => {
      bar.setAttribute("aria-pressed", chosen && !choice.span && i === rank);
      bar.tabIndex = i === rank ? 0 : -1;
    });
  }

  function choose(next, asked) {
    const same = ["position", "rank", "span"].every((name) => next[name] === choice?.[name]);
    if (same && !asked) return;
    markChoice(false);
    choice = next;
    markChoice(true);
    showPair(choice, asked);
  }

  function markHighlight() {
    element.classList.toggle("narrowed", highlighted.size > 0);
    rows.forEach((row, position) => row.classList.toggle("highlighted", highlighted.has(position)));
  }

  function turnTo(next) {
    page = next;
    const first = page * SENTENCES_A_PAGE;
    const shown = sentences.slice(first, first + SENTENCES_A_PAGE);
    rows = new Map(shown.map((_, i) => [first + i, sentenceRow(reading, first + i, choose)]));
    const pages = pager("sentences", page, SENTENCES_A_PAGE, sentences.length, turnTo);
    refill(element, pages, h("ol", {}, [...rows.values()]));
    markChoice(true);
    markHighlight();
  }

  const [position, span] = opening;
  turnTo(Math.floor(position / SENTENCES_A_PAGE));
  choose({ position, rank: 0, span: spans[span] }, false);
  return {
    element,
    redraw() {
      turnTo(page);
      showPair(choice, false);
    },
    highlight(positions) {
      highlighted = new Set(positions);
      markHighlight();
      if (!positions.length) return;
      if (!rows.has(positions[0])) turnTo(Math.floor(positions[0] / SENTENCES_A_PAGE));
      choose({ position: positions[0], rank: 0 }, false);
    },
  };
}
