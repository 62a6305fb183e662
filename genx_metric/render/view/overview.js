// The figures and tables of a result that is more than a report, such as a cleaned training set.
import { button, card, idLabel, notice, pager } from "./controls.js";
import { h, refill } from "./dom.js";
import { count, valueText } from "./format.js";
import { figureTile } from "./scores.js";

const ROWS_A_PAGE = 8;

function cellContent(kind, value) {
  if (value === null) return "–";
  if (kind === "name") return idLabel(String(value));
  const isText = kind === "text" || typeof value === "string";
  return isText ? h("span", { dir: "auto" }, String(value)) : valueText(kind, value);
}

function overviewTable({ title, caption, columns, rows, positions, total }, number, open) {
  const opens = positions.some((position) => position !== null);
  const row = (cells, position = null) =>
    h(
      "tr",
      position === null ? {} : { class: "opens", onclick: () => open(position) },
      cells.map((cell, i) =>
        h("td", { class: `is-${columns[i].kind}` }, cellContent(columns[i].kind, cell)),
      ),
      opens && h("td", {}, position !== null && button({ class: "link" }, "Open")),
    );
  const heads = columns.map(({ label, kind }) => h("th", { class: `is-${kind}` }, label));
  const body = h("div");
  function turnTo(page) {
    const first = page * ROWS_A_PAGE;
    const shown = rows
      .slice(first, first + ROWS_A_PAGE)
      .map((cells, i) => row(cells, positions[first + i]));
    const head = h("thead", {}, h("tr", {}, heads, opens && h("td")));
    refill(
      body,
      h("div", { class: "table-box", tabindex: 0 }, h("table", {}, head, h("tbody", {}, shown))),
      pager(`table ${number}`, page, ROWS_A_PAGE, rows.length, turnTo),
    );
  }
  turnTo(0);
  const cut = total > rows.length && `The first ${count(rows.length)} of ${count(total)} rows.`;
  const hint = [caption, cut].filter(Boolean).join(" ");
  return card("overview-table", title, hint, rows.length ? body : notice("None."));
}

export function overviewCards(store) {
  return store.payload.reports.map(({ overview, tiles }, report) => {
    if (!overview) return null;
    const { title, tables } = overview;
    const figures = tiles.map((tile) => figureTile(store.payload, tile));
    const open = (position) => store.show(store.byReport[report][position], { focus: true });
    return [
      tiles.length > 0 && h("section", { class: "card tiles", "aria-label": title }, figures),
      h(
        "div",
        { class: "overview-tables" },
        tables.map((table, i) => overviewTable(table, i + 1, open)),
      ),
    ];
  });
}
