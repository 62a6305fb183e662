// The list of documents, with its search, filters, order and pages.
import { button, card, chooser, documentBadge, idLabel, notice, pager } from "./controls.js";
import { h, refill } from "./dom.js";
import { exportFavorites, star } from "./favorites.js";
import { count, plural, preview, scoreName, scoreText } from "./format.js";
import { glyph } from "./series.js";
import { NO_FILTERS, PAGE_SIZE } from "./store.js";

const VERDICT_FILTERS = [
  ["", "Any verdict"],
  ["memorized", "Memorized"],
  ["original", "Not memorized"],
  ["verbatim", "Has a verbatim sentence"],
  ["edited", "Has an edited sentence"],
  ["paraphrased", "Has a paraphrased sentence"],
  ["novel", "Has a novel sentence"],
  ["unscored", "Not scored"],
];

function listControls(store, scores) {
  const search = h("input", {
    type: "search",
    dir: "auto",
    placeholder: "Search texts and ids",
    "aria-label": "Search texts and ids",
    oninput: () => store.set({ query: search.value }),
  });
  const verdicts = chooser("Filter by verdict", VERDICT_FILTERS, (verdict) =>
    store.set({ verdict }),
  );
  const orders = [["", "Input order"], ...scores.map((name) => [name, scoreName(name)])];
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
    chooser("Sort by", orders, (sort) => store.set({ sort })),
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

function listRow(store, doc, score) {
  const opener = button(
    {
      class: "opener",
      "aria-current": doc === store.state.open && "true",
      "data-key": `open-${doc.key}`,
      onclick: () => store.show(doc),
    },
    h(
      "span",
      { class: "line" },
      store.byReport.length > 1 && glyph(doc.report),
      idLabel(doc.id),
      doc.memorized && documentBadge(doc),
      score && h("b", { title: scoreName(score) }, scoreText(score, doc.scores[score])),
    ),
    h("span", { class: "excerpt", dir: "auto" }, preview(doc.text).trim() || "(empty)"),
  );
  return h("li", {}, opener, star(store, doc));
}

function listStatus(store) {
  const { listed, picked } = store.state;
  const all = plural(store.documents.length, "document");
  const narrowed = listed.length < store.documents.length;
  const onclick = () => store.set({ ...NO_FILTERS, hidden: new Set() });
  return [
    h(
      "span",
      {},
      picked && [h("bdi", {}, picked.label), ": "],
      narrowed && `${count(listed.length)} of `,
      all,
    ),
    (narrowed || picked) && button({ class: "link", onclick }, "Clear filters"),
  ];
}

export function documentList(store) {
  const scores = [...new Set(store.documents.flatMap((doc) => Object.keys(doc.scores)))];
  const status = h("p", { class: "list-status hint", role: "status" });
  const body = h("div");
  store.watch(["listed"], () => refill(status, listStatus(store)));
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
  return card("list", "Documents", null, listControls(store, scores), status, body);
}
