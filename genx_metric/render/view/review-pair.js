// The open pair: the whole item beside its training row, with shared and differing words marked.
import { sourceTone } from "./attribution.js";
import { idLabel, notice } from "./controls.js";
import { h, scrollInside } from "./dom.js";
import { count, plural } from "./format.js";
import { linkBands } from "./sides.js";
import { layer, readText, structureLayers, templateLayer, tint } from "./text.js";

const asRanges = (ranges) => ranges.map(([start, end, kind]) => ({ start, end, kind }));

/** An item's or a row's own id, unless that is only its position. */
export const ownId = ({ id, row }) => (id === String(row) || id === `row ${row}` ? null : id);

function sideHeading(title, noun, side) {
  const id = ownId(side);
  return h(
    "h3",
    {},
    h("span", {}, title, id !== null && [", id ", idLabel(id)]),
    h("span", { class: "hint" }, side.origin && [idLabel(side.origin), ", "], noun, " ", side.row),
  );
}

/** A translation's sentences on one side. Each link keeps its elements in `drawn`. */
function linkLayer(links, side) {
  const ranges = links.map((link) => ({ ...asRanges(link.spans)[side], link }));
  return layer(ranges, ({ link }, inside) => {
    const mark = h("span", { class: "passage translated", ...sourceTone(link.number) }, inside());
    link.drawn[side].push(mark);
    return mark;
  });
}

function sideText(side, revealed, linked) {
  const text = readText(side, revealed);
  const layers = [
    ...structureLayers(text, side.fields, asRanges(side.code)),
    tint(asRanges([side.graded]), "graded"),
    linked,
    tint(asRanges(side.marks)),
    templateLayer(asRanges(side.templates)),
  ];
  const [before, after] = side.cut ?? [0, 0];
  const lacking = (length, where) =>
    length > 0 && notice(`${plural(length, "character")} ${where} this are not in the page.`);
  return [
    !side.cut && notice("To stay small, this page has only the row's matching words."),
    lacking(before, "before"),
    h("div", { class: "prose", dir: "auto" }, text.marked(0, text.length, layers)),
    lacking(after, "after"),
  ];
}

/** Without a `detail`, the panes have only their headings. Bands join a translation's two. */
export function pairPanes(pair, detail, revealed) {
  const headings = [
    ["own", "Benchmark item", "item", pair.item],
    ["theirs", "Training row", "row", pair.row],
  ];
  const links = (detail?.links ?? []).map((spans, i) => ({
    spans,
    kind: "translated",
    number: i + 1,
    drawn: [[], []],
  }));
  const panes = headings.map(([name, title, noun, side], i) =>
    h(
      "div",
      { class: `side ${name}`, tabindex: 0, role: "group", "aria-label": title },
      sideHeading(title, noun, side),
      detail && sideText(detail.sides[i], revealed, linkLayer(links, i)),
    ),
  );
  if (!links.length) return panes;
  const bands = linkBands(panes, links, { ends: ({ drawn }) => drawn, chosen: () => null });
  return [panes[0], bands.element, panes[1]];
}

export function showGradedRanges(panes) {
  for (const pane of panes) {
    const graded = pane.querySelector(".graded");
    if (graded) scrollInside(pane, graded);
  }
}

/** What the page's budget left out, if anything. */
export function reviewOmissions({ omitted, withoutText, pairs }) {
  const lines = [
    omitted > 0 && `lists ${count(pairs.length)} of the ${count(pairs.length + omitted)} pairs`,
    withoutText > 0 && `lacks text of the last ${plural(withoutText, "pair")}`,
  ].filter(Boolean);
  const remedy = "The surest go first. Pass your overrides to the next run, and others move up.";
  return lines.length > 0 && notice(`To stay small, this page ${lines.join(", and ")}. ${remedy}`);
}
