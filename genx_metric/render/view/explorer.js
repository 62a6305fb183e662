// The page's layout.
import { documentPanel } from "./document.js";
import { h } from "./dom.js";
import { documentList } from "./list.js";
import { noveltyCard } from "./novelty.js";
import { overviewCards } from "./overview.js";
import { scatterCard } from "./scatter.js";
import { scoreTiles } from "./scores.js";
import { sourcesCard } from "./sources.js";
import { createStore } from "./store.js";
import { colophon, masthead, reportNotes } from "./summary.js";

// Notebooks take plain keys as commands ("d d" deletes a cell), and cannot see that a control
// inside a shadow root has the focus.
function keepPlainKeys(event) {
  if (!event.ctrlKey && !event.metaKey && !event.altKey) event.stopPropagation();
}

function workbench(store) {
  // An overview's documents are a selection, such as the leaked items, so charts of them mislead.
  const charted = !store.payload.reports.every((report) => report.overview);
  return h(
    "div",
    { class: "workbench" },
    h("div", { class: "browse" }, charted && scatterCard(store), documentList(store)),
    h(
      "div",
      { class: "inspect" },
      documentPanel(store),
      h("div", { class: "evidence" }, charted && noveltyCard(store), sourcesCard(store)),
    ),
  );
}

export function explorer(payload, toggleTheme, signal) {
  const store = createStore(payload, signal);
  return h(
    "div",
    { class: "explorer", "data-lm-suppress-shortcuts": "true", onkeydown: keepPlainKeys },
    masthead(store, toggleTheme),
    reportNotes(payload),
    scoreTiles(payload),
    overviewCards(store),
    store.documents.length > 0 && workbench(store),
    colophon(payload),
  );
}
