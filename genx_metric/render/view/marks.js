// Reading the alignments that marks.py wrote, and marking text with them.
import { h } from "./dom.js";

export function matchName(grade, paperRule) {
  return [null, paperRule ? "partial" : null, "partial", "exact"][grade] ?? null;
}

/** Each token's offsets, counted from `origin`, and its match. */
export function readTokens(layout, grades, origin, paperRule) {
  const tokens = [];
  for (let i = 0, end = origin; i < layout.length; i += 2) {
    const start = end + layout[i];
    end = start + layout[i + 1];
    tokens.push({ start, end, match: matchName(grades[i / 2], paperRule) });
  }
  return tokens;
}

/** Each step's position among the tokens of the two sentences, and its grade. */
export function readPath(path) {
  let [left, right] = [-1, -1];
  return Array.from(path, (letter) => {
    const code = letter.charCodeAt(0) - "a".charCodeAt(0);
    const move = Math.floor(code / 4);
    if (move !== 2) left++;
    if (move !== 1) right++;
    return { left, right, grade: code % 4 };
  });
}

/** Text from `start` to `end`, with each of the ordered, separate `ranges` given to `wrap`. */
function wrapRanges(start, end, ranges, plain, wrap) {
  const nodes = [];
  let at = start;
  for (const range of ranges) {
    const [from, to] = [Math.max(at, range.start), Math.min(end, range.end)];
    if (from >= to) continue;
    nodes.push(plain(at, from), wrap(range, from, to));
    at = to;
  }
  return [nodes, plain(at, end)];
}

/** Underline the matched `tokens`, and shade the copied `spans`, which may overlap. */
export function markedText(slice, start, end, tokens, spans = []) {
  const matched = tokens.filter((token) => token.match);
  const underline = ({ match }, from, to) => h("span", { class: match }, slice(from, to));
  const words = (from, to) => wrapRanges(from, to, matched, slice, underline);
  const shade = ({ common }, from, to) =>
    h("mark", { class: common ? "copied common" : "copied" }, words(from, to));
  const ordered = spans.toSorted((a, b) => a.start - b.start);
  return wrapRanges(start, end, ordered, words, shade);
}
