// Beside the text: the chosen neighbour or copied span, in the corpus document that holds it.
import { rowTitle } from "./attribution.js";
import { button, idLabel, notice } from "./controls.js";
import { fill, h, scrollInside } from "./dom.js";
import { count, directionOf, plural } from "./format.js";
import { matchName, readPath, readTokens, SPAN_NAMES, spanLayers, tokenLayer } from "./marks.js";
import { foldLayer, readText, tint } from "./text.js";

/** The path may pair a token with several. It is written once: at its best step. */
function homeSteps(steps, side) {
  const homes = [];
  for (const step of steps) {
    if (!homes[step[side]] || step.grade > homes[step[side]].grade) homes[step[side]] = step;
  }
  return homes;
}

/**
 * Two sentences, one above the other, with a line between each pair of matching tokens.
 * A side has the `tokens` of `readTokens`, and `marked` from `readText`.
 */
function ribbon(path, upper, lower, paperRule, direction) {
  const steps = readPath(path);
  const homes = { left: homeSteps(steps, "left"), right: homeSteps(steps, "right") };
  const cell = (step, side, { tokens, marked }, match) => {
    // In code, one side may begin with tokens that the other has nothing beside.
    const home = step[side] >= 0 && homes[side][step[side]] === step;
    const { start, end } = tokens[step[side]] ?? {};
    return h(
      "span",
      { class: home ? side : `${side} again` },
      (home || match) && marked(start, end),
    );
  };
  const columns = steps.map((step) => {
    const match = matchName(step.grade, paperRule);
    const [above, below] = [cell(step, "left", upper, match), cell(step, "right", lower, match)];
    if (!above.firstChild && !below.firstChild) return null;
    return h("span", { class: "rung", "data-match": match ?? "none" }, above, h("i"), below);
  });
  const label =
    "The sentence above its neighbour. Solid lines join exact matches, dotted ones partial.";
  return h(
    "div",
    { class: "ribbon", dir: direction, role: "img", "aria-label": label, title: label },
    columns,
  );
}

const PAIR_CONTEXT = 3000;

/** The neighbour that stands in a sentence's source, or null if its text there is none of them. */
export const firstRank = ({ match }) => (match ? match.rank : 0);
export const matchOf = ({ match, neighbors }, rank) =>
  match?.rank === rank ? match : neighbors[rank];

function containingLine([total, ...ids]) {
  const more = total > ids.length && ` and ${count(total - ids.length)} more`;
  const names = ids.map((id, i) => [i > 0 && ", ", idLabel(id)]);
  const documents = plural(total, "corpus document");
  return total > 0 && h("p", { class: "containing hint" }, `In ${documents}: `, names, more);
}

function sourceText(quote, text, range, layers, { isInput, isCode }) {
  const { id, fields } = quote;
  const field = fields.find(({ end }) => range.start < end)?.name;
  const unnamed = isInput ? "Its input" : "Corpus sentence";
  const title = id === null ? unnamed : [rowTitle(id), field && `, in ${field}`];
  const attributes = { class: "source-text prose", dir: "auto", tabindex: 0 };
  const all = [foldLayer(text, [range], PAIR_CONTEXT), tint([range], "match"), ...layers];
  const content = text.marked(0, text.length, all);
  return [
    h("h3", {}, title),
    h("div", attributes, isCode ? h("code", {}, content) : content),
    id === null &&
      !isInput &&
      h("p", { class: "hint" }, "The rest of its document was left out to save room."),
  ];
}

async function spanView({ store, revealed, detail }, { position, span }) {
  const { quote: place, containing, words, kind } = span;
  const name = SPAN_NAMES[kind];
  const title = `${name[0].toUpperCase()}${name.slice(1)} of ${plural(words, "word")}`;
  const documents = containingLine(containing);
  if (!place) return [title, notice("Its source was left out to save room."), documents];
  const [quote, range] = [await store.quote(place[0]), { start: place[1], end: place[2], kind }];
  const form = { isInput: kind === "input", isCode: "indent" in detail.sentences[position] };
  const text = readText(quote, revealed);
  return [title, sourceText(quote, text, range, spanLayers([range]), form), documents];
}

async function neighborView({ store, detail, text, revealed }, { position, rank }) {
  const sentence = detail.sentences[position];
  const [neighbor, distance] = [matchOf(sentence, rank), sentence.distances[rank]];
  const name = `Sentence ${position + 1}`;
  if (!neighbor && distance === undefined) {
    const why = sentence.verdict ? "No corpus sentence came up for it." : "It is not scored.";
    return [name, notice(why)];
  }
  const title =
    rank === null
      ? `${name} and its source`
      : [
          `${name} and neighbour ${rank + 1}`,
          h("span", { class: "hint" }, `distance ${distance.toFixed(3)}`),
        ];
  if (!neighbor)
    return [title, notice("To stay small, this page has only this neighbour's distance.")];

  const [place, start, end] = neighbor.quote;
  const quote = await store.quote(place);
  const source = readText(quote, revealed);
  const [path, grades, neighborGrades] = neighbor.marks;
  const { paperRule } = store.state;
  const upper = { ...text, tokens: readTokens(sentence.layout, grades, sentence.start, paperRule) };
  const lower = {
    ...source,
    tokens: readTokens(neighbor.layout, neighborGrades, start, paperRule),
  };
  const direction = directionOf(text.slice(sentence.start, sentence.end));
  // The reason is for the sentence's own verdict, and so for its nearest neighbour.
  const { label, verdict } = sentence;
  const isExplained =
    !label && rank === firstRank(sentence) && (rank === 0 || verdict === "verbatim");
  const form = { isCode: "indent" in sentence };
  return [
    title,
    isExplained && sentence.reason && h("p", { class: "hint" }, sentence.reason),
    ribbon(path, upper, lower, paperRule, direction),
    sourceText(quote, source, { start, end }, [tokenLayer(lower.tokens)], form),
    containingLine(neighbor.containing),
  ];
}

function scrollToMatch(element) {
  const [box, match] = [".source-text", ".match"].map((name) => element.querySelector(name));
  if (match) scrollInside(box, match);
}

/** `release` is called when the reader lets go of a pinned choice. */
export function pairPanel(reading, release) {
  const element = h("aside", { class: "pair", "aria-label": "Source of the chosen sentence" });
  const close = button(
    { class: "close", "aria-label": "Release the source", title: "Escape", onclick: release },
    h("span", {}, "Pinned"),
    "✕",
  );
  // The panel may be filled before it is on the page, and a box with no size cannot scroll.
  new ResizeObserver(() => scrollToMatch(element)).observe(element);
  let latest = null;

  async function show(choice, pinned) {
    const view = (latest = (choice.span ? spanView : neighborView)(reading, choice));
    const [title, ...body] = await view.catch((error) => [
      "Source",
      notice(`This source cannot be read: ${error.message}. The report may be damaged.`),
    ]);
    if (view !== latest) return;
    fill(element, h("header", {}, h("h3", {}, title), pinned && close), body);
    scrollToMatch(element);
  }
  return { element, show };
}
