/**
 * The GenX explorer. The default export is `{ render }`, anywidget's form.
 *
 * `render({ model, el })` draws into a shadow root under `el`, and returns a function that
 * removes the view and its listeners. It fetches nothing and never writes to the model.
 *
 * Two more options are for a review of leaks. With `ownsKeys`, its keys work wherever the page's
 * focus is, and not only within it. `onMarks(overrides)` hears of the marks, at first and at
 * each change.
 *
 * It reads these keys with `model.get(key)`. Each may be missing.
 *
 *   payload  the object that Python's `build_payload` returns
 *   status   "loading" or "error"; anything else means ready
 *   message  plain text for the loading, error and empty states
 *   theme    "light" or "dark"; anything else follows Jupyter, VS Code, Gradio or the system
 *
 * If the model has `on` (and `off`), the view listens to "change:KEY" for each key. Only a payload
 * with other contents starts the view afresh: other changes keep the filters and open document.
 *
 *   state    when                   without a payload           with one
 *   loading  status is "loading"    a spinner and the message   the same, above the dimmed report
 *   error    status is "error"      the message, as an alert    the same, above the report
 *   empty    ready, and no payload  the message, or a default
 *
 * The host element is `.genx-explorer`. Its `data-state` is one of these three, or "ready".
 */
import { documentPanel } from "./document.js";
import { h } from "./dom.js";
import { documentList } from "./list.js";
import { noveltyCard } from "./novelty.js";
import { colophon, masthead, overviewCards, reportNotes } from "./overview.js";
import { reviewCard } from "./review.js";
import { scatterCard } from "./scatter.js";
import { scoreTiles } from "./scores.js";
import { sourcesCard } from "./sources.js";
import { createStore } from "./store.js";
import { followTheme } from "./theme.js";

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

function explorer(payload, toggleTheme, host) {
  const store = createStore(payload, host.signal);
  return h(
    "div",
    { class: "explorer", "data-lm-suppress-shortcuts": "true", onkeydown: keepPlainKeys },
    masthead(store, toggleTheme),
    reportNotes(payload),
    scoreTiles(payload),
    overviewCards(store),
    payload.review && reviewCard(store, host),
    store.documents.length > 0 && workbench(store),
    colophon(payload),
  );
}

const STATE_TEXTS = {
  empty: ["No report yet", "Score some predictions against a corpus, and they will appear here."],
  loading: ["Working…", ""],
  error: ["That did not work", "No reason was given."],
};

function statePanel(state, message) {
  const [title, fallback] = STATE_TEXTS[state];
  return h(
    "div",
    { class: `state ${state}`, role: state === "error" ? "alert" : "status" },
    h("span", { class: "state-mark", "aria-hidden": "true" }),
    h("div", {}, h("strong", {}, title), h("p", { dir: "auto" }, message || fallback)),
  );
}

function render({ model, el, ownsKeys = false, onMarks }) {
  const host = h("div", { class: "genx-explorer" });
  const banner = h("div", { class: "banner" });
  const content = h("div", { class: "content" });
  const frame = h("div", { class: "frame" }, banner, content);
  // STYLES is the text of the .css files, which bundle.py puts in front.
  host.attachShadow({ mode: "open" }).append(h("style", {}, STYLES), frame);
  el.append(host);
  const theme = followTheme(frame, () => model.get("theme"));
  let shownKey = null;
  let listening = null;

  function showState(state, message) {
    host.dataset.state = frame.dataset.state = state;
    content.inert = state === "loading";
    banner.replaceChildren(...(state === "ready" ? [] : [statePanel(state, message)]));
  }

  function update() {
    const [payload, status, message] = ["payload", "status", "message"].map((k) => model.get(k));
    theme.refresh();
    try {
      if (!payload || payload.key !== shownKey) {
        shownKey = null;
        listening?.abort();
        listening = new AbortController();
        content.replaceChildren();
        const options = { ownsKeys, onMarks, signal: listening.signal };
        if (payload) content.append(explorer(payload, theme.toggle, options));
        shownKey = payload?.key ?? null;
      }
    } catch (error) {
      return showState("error", `This report cannot be shown: ${error.message}`);
    }
    const idle = payload ? "ready" : "empty";
    showState(status === "loading" || status === "error" ? status : idle, message);
  }

  const events = ["payload", "status", "message", "theme"].map((key) => `change:${key}`);
  events.forEach((event) => model.on?.(event, update));
  update();
  return () => {
    events.forEach((event) => model.off?.(event, update));
    listening?.abort();
    theme.stop();
    host.remove();
  };
}

export default { render };
