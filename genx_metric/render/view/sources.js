// The training side: which corpus documents are copied most.
import { button, card, idLabel, notice } from "./controls.js";
import { h, refill } from "./dom.js";
import { capitalized, count, plural, wording } from "./format.js";
import { glyph, seriesClass } from "./plot.js";
import { NO_FILTERS } from "./store.js";

function sourceRow(store, source, most) {
  const { report, id, predictions, words, duplicates, positions, key } = source;
  const active = store.state.picked?.source === source;
  const documents = positions.map((position) => store.byReport[report][position]);
  const { noun, verdict } = wording(store.payload.reports[report]);
  const picked = {
    label: `${capitalized(verdict)}, and sharing text with ${id}`,
    documents: new Set(documents),
    source,
  };
  const onclick = () => {
    store.set(active ? { picked: null } : { ...NO_FILTERS, picked });
    if (!active && documents.length) store.show(documents[0], { source: id, focus: true });
  };
  const facts = [
    plural(words, "word"),
    duplicates > 0 && `${plural(duplicates, "duplicate")} in the corpus`,
  ];
  return h(
    "li",
    { class: seriesClass(report) },
    button(
      { "aria-pressed": String(active), "data-key": key, onclick },
      h(
        "span",
        { class: "line" },
        store.byReport.length > 1 && glyph(report),
        idLabel(id),
        h("span", { class: "hint" }, facts.filter(Boolean).join(" · ")),
        h("b", {}, plural(predictions, noun)),
      ),
      h("span", { class: "meter", style: `width: ${(100 * predictions) / most}%` }),
      source.preview && h("span", { class: "excerpt", dir: "auto" }, source.preview),
    ),
  );
}

export function sourcesCard(store) {
  const { reports } = store.payload;
  const isJudged = ({ summary, overview }) => summary && !overview;
  if (!reports.some((report) => isJudged(report) || report.copiedSourceCount)) return null;
  const sources = reports
    .flatMap(({ mostCopied }, report) =>
      mostCopied.map((source, i) => ({ ...source, report, key: `source-${report}-${i}` })),
    )
    .sort((a, b) => b.predictions - a.predictions);
  const total = reports.reduce((sum, report) => sum + report.copiedSourceCount, 0);
  const list = h("ol");
  store.watch(["picked", "hidden"], ({ hidden }) => {
    const shown = sources.filter(({ report }) => !hidden.has(report));
    refill(
      list,
      shown.map((source) => sourceRow(store, source, shown[0].predictions)),
    );
  });
  const part = total > sources.length ? `Top ${sources.length} of ${count(total)}. ` : "";
  const hint = total > 0 && `${part}Pick one to see it and its copies`;
  const body = total ? list : notice("No memorized prediction copies from a corpus document.");
  return card("sources", "Most copied sources", hint, body);
}
