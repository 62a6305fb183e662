// The page's first and last words: the finding, the warnings, and what the scores compare with.
import { button } from "./controls.js";
import { h } from "./dom.js";
import { plural } from "./format.js";
import { reportLabel } from "./series.js";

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

export function colophon({ reports, quotes, redacted }) {
  const signatures = [...new Set(reports.map((report) => report.signature))];
  return h(
    "footer",
    { class: "colophon" },
    quotes.chunks.length > 0 &&
      h("p", {}, "This page quotes the corpus. Share it only with those who may read the corpus."),
    redacted && h("p", {}, "This page holds scores and ids, and no text of the documents."),
    signatures.map((signature) => h("p", {}, h("code", {}, signature))),
  );
}
