// The page's first and last words: the finding, the warnings, and what the scores compare with.
import { button } from "./controls.js";
import { h } from "./dom.js";
import { plural } from "./format.js";
import { reportLabel } from "./series.js";

function finding(store, report, position) {
  const { payload, byReport } = store;
  const { summary, longestCopy, documents } = report;
  const size = plural(documents.length, "prediction");
  const longest =
    longestCopy &&
    button(
      { class: "link", onclick: () => store.show(byReport[position][longestCopy.position]) },
      `longest copy: ${plural(longestCopy.words, "word")}`,
    );
  return h(
    "div",
    { class: "finding" },
    payload.reports.length > 1 && reportLabel(payload, position),
    h("p", { class: "summary" }, summary || `Scores of ${size}`),
    summary && h("p", { class: "hint" }, size, longest && [" · ", longest]),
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

export function colophon({ reports, quotes }) {
  const signatures = [...new Set(reports.map((report) => report.signature))];
  return h(
    "footer",
    { class: "colophon" },
    quotes.chunks.length > 0 &&
      h("p", {}, "This page quotes the corpus. Share it only with those who may read the corpus."),
    signatures.map((signature) => h("p", {}, h("code", {}, signature))),
  );
}
