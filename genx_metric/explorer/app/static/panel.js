// One tab's job and result, with the explorer's view. service.py writes what it is told.
// A report is on display only while it answers the tab's last request, or the visitor asks for it.

const POLL_MILLISECONDS = 300;
const KEEP_MILLISECONDS = 60_000;
const STOPPED = "You stopped the run, so there is no result.";
const FILES_CHANGED = "Nothing has been scored with these files yet.";
// The page has its own heading. One pasted text has no use for rates, a plot or a list.
const VIEW_STYLES = `
  .masthead :is(h1, .subject), :host([data-alone]) :is(.masthead, .tiles, .browse, .evidence) { display: none; }
  .state.error { margin-top: 12px; }
  .frame:has(.content:empty) .state { min-height: 120px; }
  .masthead .findings { flex-basis: 0; order: 0; }
  :host([data-alone]) .workbench { display: block; }`;

async function fetchOwn(path, options) {
  const response = await fetch(address(path), options);
  if (!response.ok) throw new Error(await response.text());
  return response;
}

async function load(result) {
  return { ...result, payload: await (await fetchOwn(`results/${result.token}/payload`)).json() };
}

async function save(button, path, name, options) {
  const link = Object.assign(document.createElement("a"), { download: name });
  button.disabled = true;
  try {
    link.href = URL.createObjectURL(await (await fetchOwn(path, options)).blob());
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  } finally {
    button.disabled = false;
  }
}

class Panel {
  #state = { status: "loading", message: "Opening the report" };
  #listeners = new Set();
  #shadow = null;
  #theme = null;
  #opening = null;
  #own = null;
  #shown = null;
  #run = 0;
  #isOutdated = false;
  #marks = [];
  #keptAt = 0;
  /** The token of the last job. */
  job = null;
  /** How the last request stands, for the other tabs: "running", "finished", "failed" or null. */
  news = null;

  constructor({ template, isAlone, intro, onChange }) {
    Object.assign(this, { isAlone, intro, onChange });
    this.root = template.content.firstElementChild.cloneNode(true);
    if (intro) this.#state = { status: "ready", message: intro };
    this.part(".stop").onclick = () => this.#stop();
    this.part(".back").onclick = () => this.#show(this.#opening);
    this.part(".earlier").onclick = () => this.#show(this.#own, "Earlier result: ");
    for (const button of this.root.querySelectorAll("[data-format]")) {
      button.onclick = () => this.#reporting(this.#download(button));
    }
  }

  part(selector) {
    return this.root.querySelector(selector);
  }

  /** Draws the view, the first time that the panel is in the page. */
  mount(view) {
    if (this.#shadow) return;
    const get = (key) => (key === "theme" ? this.#theme : this.#state[key]);
    const model = { get, on: (_, listener) => this.#listeners.add(listener) };
    const onMarks = (marks) => this.#marksChanged(marks);
    view.render({ model, el: this.part(".result-view"), ownsKeys: true, onMarks });
    this.#shadow = this.part(".genx-explorer").shadowRoot;
    const style = Object.assign(document.createElement("style"), { textContent: VIEW_STYLES });
    this.#shadow.append(style);
    this.#draw();
    return this.#shadow;
  }

  setTheme(theme) {
    this.#theme = theme;
    this.#draw();
  }

  open(opening) {
    if (this.intro) return;
    this.#opening = opening;
    if (!this.#run) this.#show(opening);
  }

  start() {
    // Even if the new request is refused, nobody would see the last one's result.
    if (this.#state.stoppable) this.#stop();
    this.#isOutdated = false;
    this.#run += 1;
    this.#without({ status: "loading", message: "Reading your texts" }, "running");
    this.#shadow?.querySelector(".banner").scrollIntoView({ block: "nearest" });
  }

  receive({ job, message }) {
    if (job) this.#reporting(this.#follow(job));
    else this.fail(message);
  }

  fail(message) {
    this.#run += 1;
    this.#without({ status: "error", message }, "failed");
    this.#shadow?.querySelector(".banner").scrollIntoView({ block: "nearest" });
  }

  /** An error may be about a file that has now gone. */
  filesChanged() {
    if (this.#state.status === "error") this.#without({ message: FILES_CHANGED }, null);
  }

  /** A job keeps the texts and options that it started with, and so does its decision. */
  formChanged() {
    this.#isOutdated = true;
    this.#draw();
  }

  #marksChanged(marks) {
    this.#marks = marks.map(({ item_hash, row_hash, grade }) => ({ item_hash, row_hash, grade }));
    this.#drawMarks();
    // A review may take longer than the server keeps files that nobody asks for.
    const { token, attachments: [first] = [] } = this.#shown ?? {};
    if (!first || !marks.length || Date.now() - this.#keptAt < KEEP_MILLISECONDS) return;
    this.#keptAt = Date.now();
    fetch(address(`results/${token}/${first.file}`), { method: "HEAD" });
  }

  /** With marks, the server cleans the files again, which takes as long as the check did. */
  async #saveAttachment(button, path, name) {
    const options = this.#marks.length ? { method: "POST", body: JSON.stringify(this.#marks) } : {};
    const label = button.textContent;
    if (options.body) button.textContent = "Applying your marks…";
    await save(button, path, name, options).finally(() => (button.textContent = label));
  }

  #stop() {
    fetch(address(`jobs/${this.job}/stop`), { method: "POST" });
  }

  async #follow(job) {
    const run = ++this.#run;
    this.job = job;
    for (;;) {
      const asked = fetchOwn(`jobs/${job}`).then((response) => response.json());
      const { status, message, share, result } = await asked.catch(asError);
      const loaded = result && (await load(result));
      if (run !== this.#run) return;
      if (status === "error") return this.fail(message);
      if (status === "stopped") return this.#without({ message: STOPPED }, null);
      if (loaded) return this.#finish(loaded);
      this.#without({ status, message, share, stoppable: true }, "running");
      await pause(POLL_MILLISECONDS);
    }
  }

  #finish(result) {
    this.#own = result;
    this.news = "finished";
    this.#show(result);
    this.#bringIntoView();
  }

  #without(state, news) {
    [this.#shown, this.#state, this.news] = [null, state, news];
    this.part(".result-title").textContent = "";
    this.#draw();
  }

  #show(result, prefix = "") {
    if (result.payload.key !== this.#state.payload?.key) this.#marks = [];
    [this.#shown, this.#state] = [result, { payload: result.payload }];
    this.part(".result-title").textContent = prefix + result.title;
    this.part("select").replaceChildren(...result.names.map((name, i) => new Option(name, i)));
    this.part("select").hidden = result.names.length < 2;
    const buttons = result.attachments.map(({ file, label, name }) => {
      const button = Object.assign(document.createElement("button"), { textContent: label });
      const path = `results/${result.token}/${file}`;
      button.onclick = () => this.#reporting(this.#saveAttachment(button, path, name));
      return button;
    });
    this.part(".attachments").replaceChildren(...buttons);
    this.#draw();
  }

  #draw() {
    const { status, share, stoppable } = this.#state;
    const isOffered = (result) => result && result !== this.#shown && status !== "loading";
    this.#shadow?.host.toggleAttribute("data-alone", this.isAlone && this.#shown === this.#own);
    this.#listeners.forEach((listener) => listener());
    this.part(".working").hidden = !stoppable;
    this.part(".downloads").hidden = !this.#shown;
    this.part(".outdated").hidden = !(this.#isOutdated && this.#own && this.#shown === this.#own);
    this.#drawMarks();
    this.part(".back").hidden = !isOffered(this.#opening);
    this.part(".earlier").hidden = !isOffered(this.#own);
    if (typeof share === "number") this.part("progress").value = share;
    else this.part("progress").removeAttribute("value");
    this.onChange();
  }

  #drawMarks() {
    const count = this.#shown?.attachments.length ? this.#marks.length : 0;
    this.part(".with-marks").hidden = !count;
    this.part(".with-marks").textContent = `with your ${count} mark${count === 1 ? "" : "s"}`;
  }

  #bringIntoView() {
    if (!this.root.isConnected) return;
    const bar = this.part(".result-bar");
    // Until the document is filled in, the page may be too short to scroll that far.
    if (this.#shadow?.querySelector(".document, .open-pair")?.ariaBusy === "true") {
      requestAnimationFrame(() => this.#bringIntoView());
    } else if (bar.getBoundingClientRect().top > innerHeight / 3) bar.scrollIntoView();
  }

  #download(button) {
    const { format } = button.dataset;
    const { token, names } = this.#shown;
    const position = this.part("select").value;
    if (format === "html" || format === "redacted") {
      const file = format === "html" ? "report.html" : "redacted.html";
      return save(button, `results/${token}/${file}`, `genx-${file}`);
    }
    const name = `genx-${names.length > 1 ? names[position] : "report"}.${format}`;
    return save(button, `results/${token}/${position}.${format}`, name);
  }

  #reporting(promise) {
    promise.catch((error) => this.fail(error.message));
  }
}

const asError = (error) => ({ status: "error", message: error.message });
