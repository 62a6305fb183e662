// The page's layout.
import { documentPanel } from "./document.js";
import { h } from "./dom.js";
import { documentList } from "./list.js";
import { noveltyCard } from "./novelty.js";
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

export function explorer(payload, toggleTheme) {
  const store = createStore(payload);
  const panel = documentPanel(store);
  // On a narrow page the document lies below the list, where a change would go unseen.
  store.show = (doc) => {
    store.set({ open: doc });
    const { top, bottom } = panel.getBoundingClientRect();
    if (top > innerHeight - 120 || bottom < 120) panel.scrollIntoView({ block: "start" });
  };
  return h(
    "div",
    { class: "explorer", "data-lm-suppress-shortcuts": "true", onkeydown: keepPlainKeys },
    masthead(store, toggleTheme),
    reportNotes(payload),
    scoreTiles(payload),
    h(
      "div",
      { class: "workbench" },
      h("div", { class: "browse" }, scatterCard(store), documentList(store)),
      h(
        "div",
        { class: "inspect" },
        panel,
        h("div", { class: "evidence" }, noveltyCard(store), sourcesCard(store)),
      ),
    ),
    colophon(payload),
  );
}
