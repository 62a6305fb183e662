// Any result's overview: its finding, notes, tiles and tables, and the page's last words.
import { button, card, idLabel, notice, pager, tableBox } from "./controls.js";
import { h, refill } from "./dom.js";
import { count, plural, valueText } from "./format.js";
import { reportLabel } from "./plot.js";
import { figureTile } from "./scores.js";

const OUTCOMES = {
  pass: ["Pass"],
  fail: ["Fail"],
  inconclusive: ["Inconclusive"],
  open: ["No limit set", "Give max_rate (--fail-above) for a pass or a fail"],
};

function decisionLine({ outcome, sentence }) {
  const [word, title] = OUTCOMES[outcome] ?? [];
  const badge = word && h("b", { class: `outcome ${outcome}`, title }, word);
  return h("p", { class: "decision" }, badge, badge && " ", h("span", {}, sentence));
}

function finding(store, report, position) {
  const { payload, byReport } = store;
  const { name, overview, decision, summary, longestCopy, documents } = report;
  const several = payload.reports.length > 1;
  const { span, words } = longestCopy ?? {};
  const onclick = () => store.show(byReport[position][longestCopy.position], { span, focus: true });
  const longest =
    longestCopy && button({ class: "link", onclick }, `longest copy: ${plural(words, "word")}`);
  const titles = [overview?.title, name !== "predictions" && name].filter(Boolean).join(" · ");
  const sentence = `Scores of ${plural(documents.length, "prediction")}`;
  return h(
    "div",
    { class: "finding" },
    several ? reportLabel(payload, position) : titles && h("p", { class: "subject" }, titles),
    decisionLine(decision ?? { sentence }),
    (summary || longest) &&
      h(
        "p",
        { class: "hint" },
        summary && [h("span", { class: "summary" }, summary), " "],
        longest,
      ),
  );
}

export function masthead(store, toggleTheme) {
  const { reports } = store.payload;
  const label = "Switch between light and dark";
  return h(
    "header",
    { class: reports.length > 1 ? "masthead several" : "masthead" },
    h("h1", {}, "Gen", h("span", {}, "X")),
    h(
      "div",
      { class: "findings" },
      reports.map((report, i) => finding(store, report, i)),
    ),
    store.payload.redacted && h("span", { class: "outcome redacted" }, "Redacted"),
    button({ class: "theme", "aria-label": label, title: label, onclick: toggleTheme }, "◐"),
  );
}

export function reportNotes(payload) {
  const { reports, omissions, comparable } = payload;
  const notes = reports.flatMap(({ name, notes }) =>
    notes.map((note) => [reports.length > 1 && [h("b", {}, h("bdi", {}, name)), ": "], note]),
  );
  if (!comparable) {
    notes.push("These reports differ in corpus, encoder or settings, so compare them with care.");
  }
  if (omissions.length) {
    notes.push(
      `To stay small, this page leaves out ${omissions.join("; ")}. A saved report has it.`,
    );
  }
  const items = notes.map((note) => h("li", {}, note));
  return items.length > 0 && h("ul", { class: "notes", "aria-label": "Notes" }, items);
}

const REDACTED =
  "This page holds figures, row numbers and plain names. A row number or “…” stands for the rest.";

export function colophon({ reports, quotes, redacted }) {
  const signatures = [...new Set(reports.map((report) => report.signature))];
  return h(
    "footer",
    { class: "colophon" },
    quotes.chunks.length > 0 &&
      h("p", {}, "This page quotes the corpus. Share it only with those who may read the corpus."),
    redacted && h("p", {}, REDACTED),
    signatures.map((signature) => h("p", {}, h("code", {}, signature))),
  );
}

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
        h(
          "td",
          { class: `is-${columns[i].kind}`, "data-label": columns[i].label },
          cellContent(columns[i].kind, cell),
        ),
      ),
      opens && h("td", { class: "is-link" }, position !== null && button({ class: "link" }, "Open")),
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
      tableBox(h("table", {}, head, h("tbody", {}, shown))),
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
