// Puts the explorer's view in host.html. Gradio runs this with `element`, `props`, `watch` and
// `trigger`, and sets `props.value` to each update from updates.py.

const NO_ANSWER =
  "The server did not take that. It may be busy or out of reach, or the texts may be over " +
  "the limits stated under “Score a set”.";
// The page has its own heading. One pasted text has no use for rates, a plot or a list.
const VIEW_STYLES = `
  .masthead h1, :host([data-alone]) :is(.masthead, .tiles, .browse, .evidence) { display: none; }
  .state.error { margin-top: 12px; }
  .masthead .findings { flex-basis: 0; order: 0; }
  :host([data-alone]) .workbench { display: block; }`;

// Gradio puts the template back at every update, so the working copy lives beside it.
const root = document.createElement("div");
root.append(element.querySelector("template").content.cloneNode(true));
element.after(root);

const part = (selector) => root.querySelector(selector);
const address = (path) => new URL(`genx/${path}`, document.baseURI);
const state = { status: "loading", message: "Opening the report" };
const listeners = new Set();
const model = { get: (key) => state[key], on: (_, listener) => listeners.add(listener) };
let opening = null;
let shown = null;
let latest = null;
let shadow = null;

function set(changes) {
  const starting = changes.stoppable && !state.stoppable;
  Object.assign(state, { message: "", share: null, stoppable: false }, changes);
  listeners.forEach((listener) => listener());
  if (starting || state.status === "error") {
    shadow?.querySelector(".banner").scrollIntoView({ block: "nearest" });
  }
  part(".working").hidden = !state.stoppable;
  part(".downloads").hidden = state.stoppable || !shown;
  part(".back").hidden = state.stoppable || !shown || shown.token === opening?.token;
  if (state.share === null) part("progress").removeAttribute("value");
  else part("progress").value = state.share;
}

const fail = (message) => set({ status: "error", message });

async function fetchFile(result, name) {
  const response = await fetch(address(`results/${result.token}/${name}`));
  if (!response.ok) throw new Error(await response.text());
  return response;
}

async function show(result, layout) {
  latest = result;
  const payload = await (await fetchFile(result, "payload")).json();
  await mounted;
  if (latest !== result) return;
  shown = result;
  part(".result-title").textContent = result.title;
  part("select").replaceChildren(...result.names.map((name, i) => new Option(name, i)));
  part("select").hidden = result.names.length < 2;
  shadow.host.toggleAttribute("data-alone", layout === "document");
  set({ status: "ready", payload });
  if (layout) bringIntoView();
}

function bringIntoView() {
  const bar = part(".result-bar");
  // Until the document is filled in, the page may be too short to scroll that far.
  if (shadow.querySelector(".document")?.ariaBusy === "true") requestAnimationFrame(bringIntoView);
  else if (bar.getBoundingClientRect().top > innerHeight / 3) bar.scrollIntoView();
}

async function download(button) {
  const { format } = button.dataset;
  const position = part("select").value;
  const several = shown.names.length > 1 && format !== "html";
  const link = document.createElement("a");
  link.download = `genx-${several ? shown.names[position] : "report"}.${format}`;
  button.disabled = true;
  try {
    const name = format === "html" ? "report.html" : `${position}.${format}`;
    link.href = URL.createObjectURL(await (await fetchFile(shown, name)).blob());
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  } finally {
    button.disabled = false;
  }
}

async function receive(update) {
  if (!update) return;
  const { status, message, share, result, layout } = update;
  if (update.opening) opening = result;
  if (result) await show(result, layout);
  else if (status === "error") fail(message);
  else set({ status, message, share: share ?? null, stoppable: status === "loading" });
}

async function mount() {
  const view = await import(address("view.js").href);
  view.default.render({ model, el: part(".result-view") });
  shadow = part(".genx-explorer").shadowRoot;
  shadow.append(Object.assign(document.createElement("style"), { textContent: VIEW_STYLES }));
  // The view's switch between light and dark works for the whole page.
  const frame = shadow.querySelector(".frame");
  const followView = () => {
    const dark = frame.dataset.theme === "dark";
    if (document.body.classList.contains("dark") !== dark) document.body.classList.toggle("dark");
  };
  new MutationObserver(followView).observe(frame, { attributeFilter: ["data-theme"] });
}

const reporting = (promise) => promise.catch((error) => fail(error.message));
const mounted = mount();

part(".stop").onclick = () => trigger("stop");
part(".back").onclick = () => reporting(show(opening));
for (const button of root.querySelectorAll("[data-format]")) {
  button.onclick = () => reporting(download(button));
}
document.addEventListener("genx-failure", () => fail(NO_ANSWER));
watch("value", () => reporting(receive(props.value)));
reporting(receive(props.value));
