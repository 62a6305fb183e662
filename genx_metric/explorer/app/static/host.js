// Shows the open tab's panel. Gradio runs this after the other scripts, with `element`,
// `props` and `watch`, and sets `props.value` to each answer from page.py.

const NO_ANSWER = "The server did not take that. Try again, or reload the page.";
const TABS = {
  text: { label: "Check one text", isAlone: true },
  set: { label: "Score a set", isAlone: false },
  benchmark: {
    label: "Check a benchmark",
    isAlone: false,
    intro: "Give training data and a test set, and the test items that leaked will appear here.",
  },
};
const NEWS = { running: "is still running", finished: "has a result", failed: "has failed" };

// Gradio puts the template back at every update, so the panels live beside it.
const template = element.querySelector("template").cloneNode(true);
const place = document.createElement("div");
element.after(place);

const view = import(address("view.js").href);
const panels = Object.fromEntries(
  Object.entries(TABS).map(([slot, tab]) => [slot, new Panel({ ...tab, template, onChange })]),
);
let current = null;
let refusal = null;

function onChange() {
  panels[current].part(".elsewhere").textContent = Object.entries(panels)
    .filter(([slot, panel]) => slot !== current && panel.news)
    .map(([slot, panel]) => `“${TABS[slot].label}” ${NEWS[panel.news]}.`)
    .join(" ");
}

// The view's switch between light and dark works for the whole page.
function followTheme(frame) {
  const follow = () => {
    const dark = frame.dataset.theme === "dark";
    if (!frame.isConnected || document.body.classList.contains("dark") === dark) return;
    document.body.classList.toggle("dark");
    everyPanel((panel) => panel.setTheme(frame.dataset.theme));
  };
  new MutationObserver(follow).observe(frame, { attributeFilter: ["data-theme"] });
  follow();
}

async function openTab(slot) {
  // An ending that the visitor has seen is no news.
  if (current && panels[current].news !== "running") panels[current].news = null;
  current = document.documentElement.dataset.genxTab = slot;
  place.replaceChildren(panels[slot].root);
  onChange();
  const shadow = panels[slot].mount((await view).default);
  if (shadow) followTheme(shadow.querySelector(".frame"));
}

async function receive(update) {
  if (update?.slot) panels[update.slot].receive(update);
  else if (update?.result) {
    const opening = await load(update.result).catch((error) => panels.text.fail(error.message));
    if (opening) Object.values(panels).forEach((panel) => panel.open(opening));
  }
}

// Gradio opens a menu again after any key, even the Tab that has just left it. And a long menu,
// which scrolls, would take the focus as it closes.
function leaveMenuClosed(event) {
  if (event.key !== "Tab" || event.target.role !== "combobox") return;
  event.stopPropagation();
  const lists = event.target.closest(".block").querySelectorAll(".options, [role=listbox]");
  lists.forEach((list) => (list.tabIndex = -1));
}

const on = (name, act) => document.addEventListener(`genx-${name}`, (event) => act(event.detail));
const everyPanel = (act) => Object.values(panels).forEach(act);

on("tab", openTab);
on("start", (slot) => {
  refusal = null;
  panels[slot].start();
});
on("refused", (reason) => (refusal = reason));
on("failure", (slot) => panels[slot].fail(refusal ?? NO_ANSWER));
on("files", () => everyPanel((panel) => panel.filesChanged()));
// The options belong to no one tab.
on("change", (slot) => (slot ? panels[slot].formChanged() : everyPanel((p) => p.formChanged())));
on("connection", (isUp) => everyPanel((panel) => (panel.part(".offline").hidden = isUp)));
// The server then drops this visitor's jobs, index and results. A persisted page may come back.
addEventListener("pagehide", ({ persisted }) => {
  if (persisted) return;
  everyPanel(({ job }) => job && navigator.sendBeacon(address(`jobs/${job}/leave`)));
});
document.addEventListener("input", ({ target }) => {
  if (target.matches(":is(#one, .source) textarea")) panels[current].formChanged();
  if (target.matches("#corpus textarea")) panels.text.formChanged();
});
document.addEventListener("keydown", leaveMenuClosed, true);
openTab("text");
watch("value", () => receive(props.value));
receive(props.value);
