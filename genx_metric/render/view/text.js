// Showing a text with ranges of it marked. Python gives every range, in code points.
import { button } from "./controls.js";
import { fill, h } from "./dom.js";
import { plural } from "./format.js";
import { secretSpan } from "./secrets.js";

/** Ordered `ranges`, and how to `wrap(range, inside)` one. `inside()` gives its contents. */
export function layer(ranges, wrap) {
  let reached = -1;
  return { wrap, ranges: ranges.filter(({ end }) => end > reached && (reached = end) >= 0) };
}

function firstEndingAfter(ranges, offset) {
  let [low, high] = [0, ranges.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (ranges[middle].end > offset) high = middle;
    else low = middle + 1;
  }
  return low;
}

function layered(slice, start, end, [outer, ...inner]) {
  if (!outer || start >= end) return slice(start, end);
  const nodes = [];
  let at = start;
  for (let i = firstEndingAfter(outer.ranges, start); outer.ranges[i]?.start < end; i++) {
    const range = outer.ranges[i];
    const [from, to] = [Math.max(at, range.start), Math.min(end, range.end)];
    const inside = () => layered(slice, from, to, inner);
    nodes.push(layered(slice, at, from, inner), from < to && outer.wrap(range, inside));
    at = to;
  }
  return [nodes, layered(slice, at, end, inner)];
}

/** A layer that puts each range in a span of this class, or else of the range's `kind`. */
export function tint(ranges, name, title) {
  return layer(ranges, ({ kind }, inside) => h("span", { class: name ?? kind, title }, inside()));
}

export const templateLayer = (ranges) => tint(ranges, "template", "Not judged");

/**
 * Read what `masked_text` in packing.py wrote. `marked` takes its layers from the outermost in.
 * `revealed()` tells whether secrets show, which may change: see secrets.js.
 */
export function readText({ text, secrets = [] }, revealed = () => false) {
  // JavaScript's strings count UTF-16 units.
  const points = secrets.length || /[\ud800-\udfff]/.test(text) ? Array.from(text) : null;
  const clear = secrets.length ? [...points] : points;
  for (const [start, , secret] of secrets) {
    Array.from(secret).forEach((point, i) => (clear[start + i] = point));
  }
  const slice = (start, end) =>
    (revealed() ? clear : points)?.slice(start, end).join("") ?? text.slice(start, end);
  const ranges = secrets.map(([start, end]) => ({ start, end }));
  const hidden = layer(ranges, (_, inside) => secretSpan(inside));
  return {
    slice,
    length: (points ?? text).length,
    marked: (start, end, layers = []) => layered(slice, start, end, [...layers, hidden]),
  };
}

/** Each stretch that is more than `context` characters from the `kept` ranges is a button. */
export function foldLayer({ slice, length }, kept, context) {
  const edges = [{ end: -context }, ...kept, { start: length + context }];
  const atSpace = (offset) =>
    offset > 0 && offset < length ? offset + slice(offset, offset + 30).search(/\s/) + 1 : offset;
  const ranges = edges
    .slice(1)
    .map(({ start }, i) => ({ start: edges[i].end + context, end: start - context }))
    .filter(({ start, end }) => end - start > context)
    .map(({ start, end }) => ({ start: atSpace(start), end: atSpace(end) }));
  return layer(kept.length ? ranges : [], ({ start, end }, inside) => {
    const place = h("span", { tabindex: -1 });
    const onclick = () => fill(place, inside()).focus({ preventScroll: true });
    const more = `⋯ ${plural(end - start, "more character")}`;
    return fill(place, button({ class: "fold", onclick }, more));
  });
}

/** The layers of a whole document: its named fields or turns, and its code. */
export function structureLayers({ slice }, fields, code) {
  // A block ends its line by itself, so it takes in the line ends after it.
  const withBreaks = (most) => (range) => ({
    ...range,
    end: range.end + slice(range.end, range.end + most).match(/^\n*/)[0].length,
  });
  const field = ({ name }, inside) =>
    h("span", { class: "field", "data-name": name }, h("span", { dir: "auto" }, inside()));
  const blank = fields.slice(1).map(({ start }, i) => ({ start: fields[i].end, end: start }));
  return [
    layer(blank, (_, inside) => h("span", { class: "between" }, inside())),
    layer(fields, field),
    layer(code.map(withBreaks(1)), (_, inside) => h("code", { dir: "ltr" }, inside())),
  ];
}
