// The view's state, and which documents its filters let through.
import { loadFavorites, saveFavorites } from "./favorites.js";
import { openChunks } from "./chunks.js";

export const PAGE_SIZE = 8;
export const NO_FILTERS = { query: "", verdict: "", picked: null, onlyFavorites: false };

const FILTER_KEYS = [...Object.keys(NO_FILTERS), "hidden", "sort", "descending"];
const searchable = (text) => text.normalize("NFKC").toLowerCase().replace(/\s+/g, " ");

function hasVerdict(doc, verdict) {
  if (verdict === "memorized") return doc.memorized === true;
  if (verdict === "original") return doc.memorized === false;
  if (verdict === "unscored") return doc.memorized === null;
  return doc.verdicts.includes(verdict);
}

function matching(documents, { query, verdict, hidden, onlyFavorites, favorites }) {
  const needle = searchable(query.trim());
  return documents.filter(
    (doc) =>
      !hidden.has(doc.report) &&
      (!verdict || hasVerdict(doc, verdict)) &&
      (!onlyFavorites || favorites.has(doc.key)) &&
      (!needle || (doc.haystack ??= searchable(`${doc.id} ${doc.text}`)).includes(needle)),
  );
}

/** Documents without the score come last in either direction. */
function ordered(documents, { sort, descending }) {
  const value = (doc) => (sort ? (doc.scores[sort] ?? null) : doc.key);
  const scored = documents.filter((doc) => value(doc) !== null);
  scored.sort((a, b) => (descending ? value(b) - value(a) : value(a) - value(b)));
  return scored.concat(documents.filter((doc) => value(doc) === null));
}

export function createStore(payload) {
  let key = 0;
  const byReport = payload.reports.map(({ documents }, report) =>
    documents.map((doc, position) => ({ ...doc, report, position, key: key++ })),
  );
  const documents = byReport.flat();
  const listeners = [];
  const state = {
    ...NO_FILTERS,
    hidden: new Set(),
    sort: "",
    descending: false,
    page: 0,
    open: documents.find((doc) => doc.memorized) ?? documents[0] ?? null,
    favorites: loadFavorites(payload.key),
    paperRule: payload.reports[0].partial === "paper",
    commonScale: false,
  };

  /** `matching` is what the plot shows in full; `listed` is the part of it that was picked. */
  function derive() {
    state.matching = matching(documents, state);
    const picked = state.matching.filter((doc) => state.picked?.documents.has(doc) ?? true);
    state.listed = ordered(picked, state);
  }

  const pageOf = (doc) => Math.floor(Math.max(0, state.listed.indexOf(doc)) / PAGE_SIZE);

  function set(changes) {
    const changed = new Set(Object.keys(changes).filter((name) => changes[name] !== state[name]));
    Object.assign(state, changes);
    const filtered = FILTER_KEYS.some((name) => changed.has(name));
    if (filtered || (state.onlyFavorites && changed.has("favorites"))) {
      derive();
      state.page = filtered ? 0 : Math.min(state.page, pageOf(state.listed.at(-1)));
      changed.add("listed");
    }
    if (changed.has("open") && state.listed.includes(state.open)) state.page = pageOf(state.open);
    for (const [names, listener] of listeners) {
      if (names.some((name) => changed.has(name))) listener(state);
    }
  }

  derive();
  state.page = pageOf(state.open);
  return {
    payload,
    documents,
    byReport,
    state,
    set,
    detail: openChunks(payload.details),
    quote: openChunks(payload.quotes),
    /** Call `listener` now, and whenever one of the named parts of the state changes. */
    watch(names, listener) {
      listeners.push([names, listener]);
      listener(state);
    },
    toggleFavorite(doc) {
      const favorites = flipped(state.favorites, doc.key);
      saveFavorites(payload.key, favorites);
      set({ favorites });
    },
  };
}

export function flipped(members, member) {
  const result = new Set(members);
  if (!result.delete(member)) result.add(member);
  return result;
}
