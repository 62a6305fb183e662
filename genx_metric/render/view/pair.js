// Beside the text: the chosen neighbour or copied span, in the corpus document that holds it.
import { button, idLabel, notice } from "./controls.js";
import { fill, h } from "./dom.js";
import { count, directionOf, plural, slicer } from "./format.js";
import { markedText, readTokens } from "./marks.js";
import { ribbon } from "./ribbon.js";

function containingLine([total, ...ids]) {
  const more = total > ids.length && ` and ${count(total - ids.length)} more`;
  const names = ids.map((id, i) => [i > 0 && ", ", idLabel(id)]);
  const documents = plural(total, "corpus document");
  return h("p", { class: "containing hint" }, `In ${documents}: `, names, more);
}

function sourceText(id, slice, start, end, inside) {
  const match = h("span", { class: "match" }, inside);
  const title = id === null ? "Corpus sentence" : ["Corpus document ", idLabel(id)];
  const attributes = { class: "source-text prose", dir: "auto", tabindex: 0 };
  return [
    h("h3", {}, title),
    h("div", attributes, slice(0, start), match, slice(end)),
    id === null && h("p", { class: "hint" }, "The rest of its document was left out to save room."),
  ];
}

async function spanView({ store }, { quote, containing, words, common }) {
  const title = `${common ? "Common" : "Copied"} span of ${plural(words, "word")}`;
  const documents = containingLine(containing);
  if (!quote) return [title, notice("Its source was left out to save room."), documents];
  const [position, start, end] = quote;
  const [id, text] = await store.quote(position);
  const slice = slicer(text);
  const shaded = markedText(slice, start, end, [], [{ start, end, common }]);
  return [title, sourceText(id, slice, start, end, shaded), documents];
}

async function neighborView({ store, detail, slice }, { position, rank }) {
  const sentence = detail.sentences[position];
  const neighbor = sentence.neighbors[rank];
  const distance = sentence.distances[rank];
  if (distance === undefined)
    return [`Sentence ${position + 1}`, notice("This fragment is not scored.")];
  const title = [
    `Sentence ${position + 1} and neighbour ${rank + 1}`,
    h("span", { class: "hint" }, `distance ${distance.toFixed(3)}`),
  ];
  if (!neighbor)
    return [title, notice("To stay small, this page has only this neighbour's distance.")];

  const [quote, start, end] = neighbor.quote;
  const [id, text] = await store.quote(quote);
  const [path, grades, neighborGrades] = neighbor.marks;
  const { paperRule } = store.state;
  const upper = { slice, tokens: readTokens(sentence.layout, grades, sentence.start, paperRule) };
  const lower = {
    slice: slicer(text),
    tokens: readTokens(neighbor.layout, neighborGrades, start, paperRule),
  };
  const direction = directionOf(slice(sentence.start, sentence.end));
  return [
    title,
    rank === 0 && sentence.reason && h("p", { class: "hint" }, sentence.reason),
    ribbon(path, upper, lower, paperRule, direction),
    sourceText(id, lower.slice, start, end, markedText(lower.slice, start, end, lower.tokens)),
    containingLine(neighbor.containing),
  ];
}

function scrollToMatch(element) {
  const [box, match] = [".source-text", ".match"].map((name) => element.querySelector(name));
  if (box)
    box.scrollTop = match.offsetTop - Math.max(8, (box.clientHeight - match.offsetHeight) / 2);
}

export function pairPanel(reading) {
  const element = h("aside", { class: "pair", "aria-label": "Source of the chosen sentence" });
  // Where there is no room beside the text, the panel is a sheet that opens when asked for.
  const onclick = () => element.classList.remove("asked");
  const close = button({ class: "close", "aria-label": "Close the source", onclick }, "✕");
  // The panel is filled before it is on the page, and a box with no size cannot scroll.
  new ResizeObserver(() => scrollToMatch(element)).observe(element);
  let latest = null;

  async function show(choice, asked) {
    const view = (latest = choice.span
      ? spanView(reading, choice.span)
      : neighborView(reading, choice));
    if (asked) element.classList.add("asked");
    const [title, ...body] = await view.catch((error) => [
      "Source",
      notice(`This source cannot be read: ${error.message}. The report may be damaged.`),
    ]);
    if (view !== latest) return;
    fill(element, h("header", {}, h("h3", {}, title), close), body);
    scrollToMatch(element);
  }
  return { element, show };
}
