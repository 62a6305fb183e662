// Reading the alignments that marks.py wrote, and marking text with them.
import { h } from "./dom.js";
import { layer, tint } from "./text.js";

export function matchName(grade, paperRule) {
  return [null, paperRule ? "partial" : null, "partial", "exact"][grade] ?? null;
}

/** Each token's offsets, counted from `origin`, and its `kind` of match. */
export function readTokens(layout, grades, origin, paperRule) {
  const tokens = [];
  for (let i = 0, end = origin; i < layout.length; i += 2) {
    const start = end + layout[i];
    end = start + layout[i + 1];
    tokens.push({ start, end, kind: matchName(grades[i / 2], paperRule) });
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

export const tokenLayer = (tokens) => tint(tokens.filter(({ kind }) => kind));

export const SPAN_NAMES = {
  copied: "copied span",
  common: "common span",
  input: "input span",
  both: "input and corpus span",
};

/** Shade copied `spans`, which may overlap. What the input has is shaded as the input's. */
export function spanLayers(spans) {
  const shade = ({ kind }, inside) => h("mark", { class: `copied ${kind}-span` }, inside());
  const ordered = spans.toSorted((a, b) => a.start - b.start);
  const isGiven = ({ kind }) => kind === "input" || kind === "both";
  return [true, false].map((given) =>
    layer(
      ordered.filter((s) => isGiven(s) === given),
      shade,
    ),
  );
}
