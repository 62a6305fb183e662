// The view's data and state: the packed payload, the filters, and what the browser remembers.
import { clearId } from "./secrets.js";
import { readText } from "./text.js";

/** The value kept from a visit, or `fallback`. Sandboxed frames and private windows keep none. */
export function recall(name, fallback) {
  try {
    return JSON.parse(localStorage.getItem(`genx-${name}`)) ?? fallback;
  } catch {
    return fallback;
  }
}

/** Keep a value, or with null forget it. Gives whether the browser did so. */
export function remember(name, value) {
  try {
    if (value === null) localStorage.removeItem(`genx-${name}`);
    else localStorage.setItem(`genx-${name}`, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

const KEPT_CHUNKS = 64;

async function unpack(chunk) {
  const binary = atob(chunk);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  // With a Response, Firefox reports a damaged stream as an uncaught error too.
  let text = "";
  const sink = new WritableStream({ write: (part) => void (text += part) });
  await stream.pipeThrough(new TextDecoderStream()).pipeTo(sink);
  return JSON.parse(text);
}

/** Opens what packing.py packed. Gives a function from a position to a promise of its value. */
function openChunks({ starts, chunks }) {
  const unpacked = new Map();
  return async (position) => {
    const index = starts.findLastIndex((start) => start <= position);
    if (!unpacked.has(index)) {
      if (unpacked.size >= KEPT_CHUNKS) unpacked.delete(unpacked.keys().next().value);
      unpacked.set(index, unpack(chunks[index]));
    }
    return (await unpacked.get(index))[position - starts[index]];
  };
}

export const PAGE_SIZE = 8;
export const NO_FILTERS = { query: "", verdict: "", picked: null, onlyFavorites: false };

const FILTER_KEYS = [...Object.keys(NO_FILTERS), "hidden", "sort", "descending"];

/** The form in which a query meets a text, whichever quotation marks and dashes each was typed with. */
export function searchable(text) {
  return text
    .replace(/[‘’‚‛ʼ´`′]/g, "'")
    .replace(/[“”„‟«»″]/g, '"')
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[\p{Pd}−]/gu, "-")
    .replace(/\p{Cf}/gu, "")
    .replace(/\s+/g, " ");
}

/** A text with its secrets, so that a search finds those too. */
export const clearText = (packed) => readText(packed, () => true).slice(0);

function haystack(payload, doc) {
  const { id, source, otherSources = [] } = doc;
  const ids = [id, source, ...otherSources].flatMap((own) => [own, clearId(payload, own)]);
  return searchable([...ids, clearText(doc)].join(" "));
}

function hasVerdict(doc, verdict) {
  if (verdict === "memorized") return doc.memorized === true && doc.grade !== "variant";
  if (verdict === "variant") return doc.grade === "variant";
  if (verdict === "original") return doc.memorized === false;
  if (verdict === "unscored") return doc.memorized === null;
  return doc.verdicts.includes(verdict);
}

function matching(payload, documents, { query, verdict, hidden, onlyFavorites, favorites }) {
  const needle = searchable(query.trim());
  return documents.filter(
    (doc) =>
      !hidden.has(doc.report) &&
      (!verdict || hasVerdict(doc, verdict)) &&
      (!onlyFavorites || favorites.has(doc.key)) &&
      (!needle || (doc.haystack ??= haystack(payload, doc)).includes(needle)),
  );
}

/** Documents without the score come last in either direction. */
function ordered(documents, { sort, descending }) {
  const value = (doc) => (sort ? (doc.scores[sort] ?? null) : doc.key);
  const scored = documents.filter((doc) => value(doc) !== null);
  scored.sort((a, b) => (descending ? value(b) - value(a) : value(a) - value(b)));
  return scored.concat(documents.filter((doc) => value(doc) === null));
}

/** `signal` ends its listening to the window. */
export function createStore(payload, signal) {
  let key = 0;
  const byReport = payload.reports.map(({ documents }, report) =>
    documents.map((doc, position) => ({ ...doc, report, position, key: key++ })),
  );
  const documents = byReport.flat();
  const listeners = [];
  const favoritesName = `favorites-${payload.key}`;
  const storedFavorites = (fallback) => new Set([recall(favoritesName, [...fallback])].flat());
  const state = {
    ...NO_FILTERS,
    hidden: new Set(),
    sort: "",
    descending: false,
    page: 0,
    open: documents.find((doc) => doc.memorized) ?? documents[0] ?? null,
    target: null,
    view: "sides",
    favorites: storedFavorites([]),
    paperRule: payload.reports[0].partial === "paper",
    commonScale: false,
  };

  /** `matching` is what the plot shows in full; `listed` is the part of it that was picked. */
  function derive() {
    state.matching = matching(payload, documents, state);
    const picked = state.matching.filter((doc) => state.picked?.documents.has(doc) ?? true);
    state.listed = ordered(picked, state);
  }

  const isShown = (doc) => !state.hidden.has(doc.report);
  const pageOf = (doc) => Math.floor(Math.max(0, state.listed.indexOf(doc)) / PAGE_SIZE);

  function set(changes) {
    // A source's row leaves the page with its model, and so must the filter that it set.
    if (changes.hidden?.has(state.picked?.source?.report)) changes = { picked: null, ...changes };
    const changed = new Set(Object.keys(changes).filter((name) => changes[name] !== state[name]));
    Object.assign(state, changes);
    const filtered = FILTER_KEYS.some((name) => changed.has(name));
    if (filtered || (state.onlyFavorites && changed.has("favorites"))) {
      derive();
      state.page = filtered ? 0 : Math.min(state.page, pageOf(state.listed.at(-1)));
      changed.add("listed");
    }
    if (changed.has("hidden") && (!state.open || state.hidden.has(state.open.report))) {
      const shown = state.listed.length ? state.listed : documents.filter(isShown);
      state.open = shown.find((doc) => doc.memorized) ?? shown[0] ?? null;
      changed.add("open");
    }
    if (changed.has("open") && state.listed.includes(state.open)) state.page = pageOf(state.open);
    for (const [names, listener] of listeners) {
      if (names.some((name) => changed.has(name))) listener(state);
    }
  }

  derive();
  state.page = pageOf(state.open);
  const followOtherTabs = () => set({ favorites: storedFavorites(state.favorites) });
  addEventListener("storage", followOtherTabs, { signal });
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
    /** Open a document and bring it into view. `documentPanel` explains the `target`. */
    show(doc, target = {}) {
      const hidden = isShown(doc) ? state.hidden : flipped(state.hidden, doc.report);
      set({ hidden, open: doc, target: { ...target, doc } });
    },
    /** Another tab may have starred others since, so the change is made to what is stored. */
    toggleFavorite(doc) {
      const favorites = storedFavorites(state.favorites);
      favorites[state.favorites.has(doc.key) ? "delete" : "add"](doc.key);
      remember(favoritesName, [...favorites]);
      set({ favorites });
    },
  };
}

export function flipped(members, member) {
  const result = new Set(members);
  if (!result.delete(member)) result.add(member);
  return result;
}
