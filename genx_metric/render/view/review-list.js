// The list of pairs, with its search and filters. Only the lines in sight are drawn.
import { button, chooser, idLabel, notice } from "./controls.js";
import { fill, h, refill } from "./dom.js";
import { capitalized, count, plural } from "./format.js";
import { MARK_GRADES } from "./grading.js";
import { ownId } from "./review-pair.js";
import { clearText, searchable } from "./store.js";
import { readText } from "./text.js";

const LINE_PIXELS = 68;
const SPARE_LINES = 6;
const PREVIEW_LENGTH = 140;

export const gradeBadge = ({ grade }) => h("span", { class: `badge is-${grade}` }, grade);

function filterMenus(pairs, grading) {
  const origins = (side) => {
    const counts = Map.groupBy(pairs, (pair) => pair[side].origin);
    const names = [...counts.keys()].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
    return names.map((name) => [
      `${name || "No file"} (${count(counts.get(name).length)})`,
      (pair) => pair[side].origin === name,
    ]);
  };
  const grades = ["same", "variant"].map((grade) => [
    capitalized(grade),
    (pair) => pair.grade === grade,
  ]);
  const marks = [
    ["Not marked", (pair) => !grading.of(pair)],
    ...MARK_GRADES.map((grade) => [`Marked ${grade}`, (pair) => grading.of(pair) === grade]),
  ];
  return [
    ["benchmark", "All benchmarks", origins("item")],
    ...(pairs.some(({ row }) => row.origin) ? [["file", "All files", origins("row")]] : []),
    ["grade", "Any grade", grades],
    ["mark", "Any mark", marks],
  ];
}

async function addHaystacks(pairs, detailOf) {
  const ofDetail = new Map();
  for (const pair of pairs) {
    if (!ofDetail.has(pair.detail)) {
      const { sides = [] } = (await detailOf(pair).catch(() => null)) ?? {};
      ofDetail.set(pair.detail, searchable(sides.map(clearText).join(" ")));
    }
    const names = [pair.item, pair.row].map(
      ({ origin, id, clearId, row, hash }) => `${origin} ${id} row ${row} ${hash} ${clearId}`,
    );
    pair.haystacks = [searchable(names.join(" ")), ofDetail.get(pair.detail)];
  }
}

function listLine({ detailOf, grading, open }, pair, position, isOpen) {
  const { item, row } = pair;
  const excerpt = h("span", { class: "excerpt", dir: "auto" }, pair.preview);
  if (pair.preview === undefined) {
    detailOf(pair).then((detail) => {
      const [side] = detail?.sides ?? [];
      pair.preview = side
        ? readText(side)
            .slice(...side.graded)
            .slice(0, PREVIEW_LENGTH)
        : pair.kind;
      excerpt.textContent = pair.preview;
    }, console.error);
  }
  const mark = grading.of(pair);
  const place = [row.origin.split(/[/\\]/).at(-1), `row ${row.row}`].filter(Boolean).join(", ");
  const opener = button(
    {
      class: "opener",
      tabindex: isOpen ? 0 : -1,
      "aria-current": isOpen && "true",
      "data-key": isOpen ? "open-pair" : `pair-${position}`,
      onclick: () => open(pair),
    },
    h(
      "span",
      { class: "line" },
      h("span", { class: "pair-name" }, item.origin, " ", idLabel(item.id)),
      mark && h("span", { class: `badge marked is-${mark}` }, `✓ ${mark}`),
      !pair.overridden && gradeBadge(pair),
    ),
    excerpt,
    h(
      "span",
      { class: "excerpt place" },
      ownId(row) !== null && ["id ", idLabel(row.id), " · "],
      place,
    ),
  );
  const style = `top: ${position * LINE_PIXELS}px; height: ${LINE_PIXELS}px`;
  return h("li", { style, "aria-posinset": position + 1 }, opener);
}

/** `review.onListed(pairs)` hears of each new selection. A mark never changes it by itself. */
export function pairList(review, isRedacted) {
  const { pairs, grading, detailOf } = review;
  const label = isRedacted ? "Search ids" : "Search texts and ids";
  const attributes = { type: "search", dir: "auto", placeholder: label, "aria-label": label };
  const search = h("input", { ...attributes, oninput: filter });
  const menus = filterMenus(pairs, grading).map(([name, any, choices]) => {
    const options = [["", any], ...choices.map(([text], i) => [i, text])];
    const select = chooser(`Filter by ${name}`, options, filter);
    return { select, keeps: (pair) => !select.value || choices[select.value][1](pair) };
  });
  const controls = [search, ...menus.map(({ select }) => select)];
  const status = h("p", { class: "list-status hint", role: "status" });
  const lines = h("ol");
  const none = notice("No pair matches.");
  const box = h("div", { class: "pair-lines", onscroll: () => draw(false) }, lines, none);
  let [listed, shown, indexing, drawnRange] = [pairs, null, null, null];

  function clear() {
    controls.forEach((control) => (control.value = ""));
    filter();
  }

  async function filter() {
    if (search.value.trim()) await (indexing ??= addHaystacks(pairs, detailOf));
    const needle = searchable(search.value.trim());
    const matches = (pair) => !needle || pair.haystacks.some((text) => text.includes(needle));
    listed = pairs.filter((pair) => menus.every(({ keeps }) => keeps(pair)) && matches(pair));
    box.scrollTop = 0;
    describe();
    review.onListed(listed);
  }

  function describe() {
    const isNarrowed = controls.some(({ value }) => value);
    const all = plural(pairs.length, "pair");
    refill(
      status,
      isNarrowed ? `${count(listed.length)} of ${all}` : `${all}, the doubtful first`,
      isNarrowed && button({ class: "link", onclick: clear }, "Clear filters"),
    );
    lines.style.height = `${listed.length * LINE_PIXELS}px`;
    none.hidden = listed.length > 0;
  }

  function draw(always = true) {
    const first = Math.max(0, Math.floor(box.scrollTop / LINE_PIXELS) - SPARE_LINES);
    const end = first + Math.ceil(box.clientHeight / LINE_PIXELS) + 2 * SPARE_LINES;
    if (drawnRange === (drawnRange = `${first} ${end}`) && !always) return;
    const hadFocus = lines.contains(lines.getRootNode().activeElement);
    const line = (pair, i) => listLine(review, pair, first + i, pair === shown);
    fill(lines, listed.slice(first, end).map(line));
    if (hadFocus) (lines.querySelector("[aria-current]") ?? box).focus({ preventScroll: true });
  }

  box.tabIndex = -1;
  new ResizeObserver(() => draw(false)).observe(box);
  describe();
  return {
    element: h(
      "div",
      { class: "list" },
      h("div", { class: "list-controls" }, controls),
      status,
      box,
    ),
    search,
    clear,
    draw,
    /** Scroll to the open pair, and keep a line of what follows it in sight. */
    show(pair) {
      shown = pair;
      const top = Math.max(0, listed.indexOf(pair)) * LINE_PIXELS;
      const least = top + 2 * LINE_PIXELS - box.clientHeight;
      box.scrollTop = Math.min(top, Math.max(least, box.scrollTop));
      draw();
    },
  };
}
