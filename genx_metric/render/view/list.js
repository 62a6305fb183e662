// The list of documents, with its search, filters, order and pages.
import { button, card, chooser, documentBadge, idLabel, notice, pager } from "./controls.js";
import { h, refill } from "./dom.js";
import { exportFavorites, star } from "./favorites.js";
import { capitalized, count, plural, preview, scoreOf, scoreText, wording } from "./format.js";
import { glyph } from "./plot.js";
import { NO_FILTERS, PAGE_SIZE } from "./store.js";

const verdictFilters = ({ verdict }, documents) => [
  ["", "Any verdict"],
  ["memorized", capitalized(verdict)],
  ...(documents.some((doc) => doc.grade === "variant") ? [["variant", "Variant"]] : []),
  ["original", `Not ${verdict}`],
  ["verbatim", "Has a verbatim sentence"],
  ["edited", "Has an edited sentence"],
  ["paraphrased", "Has a paraphrased sentence"],
  ["novel", "Has a novel sentence"],
  ["unscored", "Not scored"],
];

// An order starts with the most copied, which by these scores are the highest.
const HIGH_IN_COPIES = ["copy_score", "copied_fraction", "input_copied_fraction"];

function listControls(store, scores) {
  const label = store.payload.redacted ? "Search ids" : "Search texts and ids";
  const search = h("input", {
    type: "search",
    dir: "auto",
    placeholder: label,
    "aria-label": label,
    oninput: () => store.set({ query: search.value }),
  });
  const filters = verdictFilters(wording(store.payload.reports[0]), store.documents);
  const verdicts = chooser("Filter by verdict", filters, (verdict) => store.set({ verdict }));
  const orders = [
    ["", "Input order"],
    ...scores.map((name) => [name, scoreOf(store.payload, name).label]),
  ];
  const sortBy = (sort) => store.set({ sort, descending: HIGH_IN_COPIES.includes(sort) });
  const direction = button({
    "aria-label": "Sort descending",
    title: "Reverse the order",
    onclick: () => store.set({ descending: !store.state.descending }),
  });
  store.watch(["query", "verdict", "descending"], ({ query, verdict, descending }) => {
    if (search.value !== query) search.value = query;
    verdicts.value = verdict;
    direction.textContent = descending ? "↓" : "↑";
    direction.setAttribute("aria-pressed", descending);
  });
  return h(
    "div",
    { class: "list-controls" },
    search,
    store.documents.some((doc) => doc.memorized !== null) && verdicts,
    chooser("Sort by", orders, sortBy),
    direction,
  );
}

function favoritesBar(store) {
  const { favorites, onlyFavorites } = store.state;
  const save = (format) =>
    button(
      {
        "aria-label": `Export favourites as ${format.toUpperCase()}`,
        "data-key": format,
        disabled: !favorites.size,
        onclick: () => exportFavorites(store, format),
      },
      `↓ ${format.toUpperCase()}`,
    );
  const only = button(
    {
      "aria-pressed": String(onlyFavorites),
      "data-key": "only-favorites",
      onclick: () => store.set({ onlyFavorites: !onlyFavorites }),
    },
    `★ Favourites (${count(favorites.size)})`,
  );
  return h("div", { class: "favorites" }, only, save("csv"), save("json"));
}

function excerpt({ redacted }, { text, source }) {
  return redacted ? source !== null && `from ${source}` : preview(text).trim() || "(empty)";
}

function listRow(store, doc, score) {
  const opener = button(
    {
      class: "opener",
      "aria-current": doc === store.state.open && "true",
      "data-key": `open-${doc.key}`,
      // Enter on the open document's row goes on into it.
      onclick: (event) =>
        store.show(doc, {
          source: store.state.picked?.source?.id,
          focus: !event.detail && doc === store.state.open,
        }),
    },
    h(
      "span",
      { class: "line" },
      store.byReport.length > 1 && glyph(doc.report, doc.memorized ? "solid" : "hollow"),
      idLabel(doc.id),
      score && h("b", {}, scoreText(store.payload, score, doc.scores[score])),
    ),
    h(
      "span",
      { class: "line" },
      doc.memorized && documentBadge(doc, wording(store.payload.reports[doc.report]).verdict, true),
      h("span", { class: "excerpt", dir: "auto" }, excerpt(store.payload, doc)),
    ),
  );
  return h("li", {}, opener, star(store, doc));
}

function listStatus(store, score) {
  const { listed, picked, hidden } = store.state;
  const total = store.documents.filter((doc) => !hidden.has(doc.report)).length;
  const all = plural(total, "document");
  const narrowed = listed.length < total;
  const onclick = () => store.set(NO_FILTERS);
  return [
    h(
      "span",
      {},
      picked && [h("bdi", {}, picked.label), ": "],
      narrowed && `${count(listed.length)} of `,
      all,
    ),
    (narrowed || picked) && button({ class: "link", onclick }, "Clear filters"),
    score && h("span", { class: "score-name" }, scoreOf(store.payload, score).label),
  ];
}

export function documentList(store) {
  const scores = [...new Set(store.documents.flatMap((doc) => Object.keys(doc.scores)))];
  const status = h("p", { class: "list-status hint", role: "status" });
  const body = h("div");
  store.watch(["listed"], ({ sort }) => refill(status, listStatus(store, sort || scores[0])));
  store.watch(["listed", "page", "open", "favorites"], ({ listed, page, sort }) => {
    const shown = listed.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE);
    refill(
      body,
      h(
        "ol",
        {},
        shown.map((doc) => listRow(store, doc, sort || scores[0])),
      ),
      !shown.length && notice("No document matches."),
      pager("documents", page, PAGE_SIZE, listed.length, (next) => store.set({ page: next })),
      favoritesBar(store),
    );
  });
  const { noun = "documents" } = store.payload.reports[0].overview ?? {};
  return card(
    "list",
    capitalized(noun),
    null,
    listControls(store, scores),
    status,
    body,
  );
}
