// Reviewing leaks: the list of pairs, the open one, and the keys and buttons that mark it.
import { button, notice } from "./controls.js";
import { fill, h, saveFile } from "./dom.js";
import { capitalized, count, plural } from "./format.js";
import { MARK_GRADES, createGrading } from "./grading.js";
import { gradeBadge, pairList } from "./review-list.js";
import { pairPanes, reviewOmissions, showGradedRanges } from "./review-pair.js";
import { clearId, secretSwitch } from "./secrets.js";

const GRADE_MEANINGS = {
  same: "the item's own question, in any wording, or its solution",
  variant: "the same problem with other numbers or one changed detail",
  none: "only a topic, a template or a type of problem in common",
};

/** Reads the lines that review.py wrote. */
function readPairs(payload) {
  const { origins, pairs, details } = payload.review;
  const side = ([origin, row, id, hash]) => ({
    ...{ origin: origins[origin], row, hash },
    ...{ id, clearId: clearId(payload, id) },
  });
  return pairs.map(([item, row, grade, doubt, kind, overridden], position) => ({
    ...{ item: side(item), row: side(row), grade, doubt, kind, overridden },
    // A redacted page has no hashes.
    key: item[3] ? `${item[3]}-${row[3]}` : position,
    detail: details[position] ?? null,
  }));
}

const keyCap = (key) => h("kbd", { "aria-hidden": "true" }, key);

function keyButton(key, label, attributes) {
  return button({ "aria-keyshortcuts": key, ...attributes }, label, keyCap(key));
}

function reviewHelp() {
  const entry = (key, ...text) => h("span", {}, h("kbd", {}, key), text);
  return h(
    "p",
    { class: "review-help hint" },
    MARK_GRADES.map((grade) => entry(grade[0], h("b", {}, grade), `: ${GRADE_MEANINGS[grade]}`)),
    entry("/", "search"),
  );
}

/** Unless the view `ownsKeys` of the whole page, only those that are pressed in `section` count. */
function listenToKeys(section, search, actions, { ownsKeys, signal }) {
  function onKey(event) {
    const path = event.composedPath();
    const [target] = path;
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (target === search && ["Enter", "Escape"].includes(event.key)) {
      // Firefox would also clear the search, and so open another pair under the next key.
      event.preventDefault();
      return section.focus();
    }
    if (target.isContentEditable || target.matches?.("input, textarea")) return;
    const { top, bottom } = section.getBoundingClientRect();
    if (!(ownsKeys || path.includes(section)) || bottom <= 0 || top >= innerHeight) return;
    const inList = target.closest?.(".pair-lines") && { ArrowDown: "j", ArrowUp: "k" }[event.key];
    const key = inList || event.key.toLowerCase();
    // A key that is held down must not mark pairs that nobody has seen.
    if (!Object.hasOwn(actions, key) || (event.repeat && !"jk".includes(key))) return;
    event.preventDefault();
    section.scrollIntoView({ block: "nearest" });
    actions[key]();
  }
  addEventListener("keydown", onKey, { capture: true, signal });
}

/** `host` has `ownsKeys`, `onMarks` and `signal`, which main.js explains. */
export function reviewCard({ payload, quote }, host) {
  const { review, redacted } = payload;
  const pairs = readPairs(payload);
  const grading = createGrading(pairs, review.overrides, host.signal, marksChanged);
  const detailOf = async (pair) => (pair.detail === null ? null : quote(pair.detail));
  const list = pairList({ pairs, grading, detailOf, open, onListed }, redacted);
  let [listed, current] = [pairs, null];

  function onListed(selection) {
    listed = selection;
    open(listed.find((pair) => !grading.of(pair)) ?? listed[0] ?? null);
  }

  function step(by) {
    const next = listed[listed.indexOf(current) + by];
    if (next) open(next);
  }

  /** After a first mark comes the next pair that has none. After a correction, simply the next. */
  function mark(grade) {
    if (!current) return;
    const [at, wasMarked] = [listed.indexOf(current), grading.of(current)];
    grading.mark(current, grade);
    said.textContent = `Marked ${current.item.origin} ${current.item.id} as ${grade}.`;
    const others = [...listed.slice(at + 1), ...listed.slice(0, at)];
    open((wasMarked ? listed[at + 1] : others.find((pair) => !grading.of(pair))) ?? current);
  }

  function unmark() {
    if (current && grading.isOwn(current)) grading.mark(current, null);
  }

  function undo() {
    const pair = grading.undo();
    if (!pair) return;
    if (!listed.includes(pair)) list.clear();
    said.textContent = "Undone.";
    open(pair);
  }

  const gradeButtons = MARK_GRADES.map((grade) =>
    keyButton(grade[0], capitalized(grade), {
      class: `grade is-${grade}`,
      title: `The row has ${GRADE_MEANINGS[grade]}`,
      onclick: () => mark(grade),
    }),
  );
  const unmarkButton = keyButton("x", "Unmark", { onclick: unmark });
  const undoButton = keyButton("u", "Undo", { onclick: undo });
  const steppers = [
    keyButton("k", "‹", { "aria-label": "Previous pair", onclick: () => step(-1) }),
    keyButton("j", "›", { "aria-label": "Next pair", onclick: () => step(1) }),
  ];
  const download = button(
    { class: "primary", onclick: () => saveFile("overrides.jsonl", grading.file()) },
    "Download overrides",
  );
  const [said, tally] = [0, 1].map(() => h("span", { class: "hint", role: "status" }));
  const progress = h("progress", { max: pairs.length, "aria-label": "Pairs marked" });
  const unkept = notice("This browser does not keep the marks. Download them before you leave.");
  const [head, body] = [h("div", { class: "pair-head" }), h("div", { class: "pair-sides" })];
  const { toggle: reveal, revealed, reset: hideSecrets } = secretSwitch(body, payload);
  reveal.classList.add("link");
  const legend = h(
    "p",
    { class: "legend" },
    h("span", { class: "common" }, "shared"),
    h("span", { class: "differs" }, "differs"),
    reveal,
  );
  const bar = h(
    "div",
    { class: "mark-bar", role: "group", "aria-label": "Mark this pair" },
    !redacted && [h("div", { class: "grades" }, gradeButtons), undoButton, unmarkButton, said],
    h("div", { class: "pair-steps" }, steppers),
  );
  const panel = h("div", { class: "open-pair" }, head, bar, body);

  function drawMarks() {
    const own = current && grading.of(current);
    const disable = (control, is) => control.setAttribute("aria-disabled", Boolean(is));
    gradeButtons.forEach((each, i) => each.setAttribute("aria-pressed", own === MARK_GRADES[i]));
    gradeButtons.forEach((each) => disable(each, !current));
    disable(unmarkButton, !(current && grading.isOwn(current)));
    disable(undoButton, !grading.canUndo());
    [listed[0], listed.at(-1)].forEach((end, i) => disable(steppers[i], current === (end ?? null)));
  }

  function marksChanged() {
    const [done, changes] = [pairs.filter(grading.of).length, grading.changes()];
    const given = review.overrides.length;
    progress.value = done;
    tally.textContent =
      done === pairs.length
        ? "Every pair is marked."
        : `${count(done)} of ${count(pairs.length)} marked`;
    download.disabled = !changes.length && !given;
    download.title =
      `${plural(changes.length, "new mark")}, after the ${plural(given, "override")} that this ` +
      "run had. Pass the file to --overrides.";
    unkept.hidden = grading.isKept();
    drawMarks();
    list.draw();
    host.onMarks?.(changes);
  }

  async function open(pair) {
    current = pair;
    hideSecrets();
    list.show(pair);
    drawMarks();
    panel.setAttribute("aria-busy", "true");
    const detail = pair && (await detailOf(pair).catch((error) => ({ error })));
    if (pair !== current) return;
    const texts = detail?.sides ? detail : null;
    const panes = pair ? pairPanes(pair, texts, revealed) : [];
    const place = `Pair ${count(listed.indexOf(pair) + 1)} of ${count(listed.length)}`;
    fill(
      head,
      pair && [h("h3", {}, place), gradeBadge(pair), h("span", { class: "hint" }, pair.kind)],
      pair && h("span", { class: "hint" }, doubtText(pair)),
      texts && [h("p", { class: "reason", title: texts.reason }, texts.reason), legend],
    );
    fill(body, panes, !texts && notice(whyNoText(pair, detail, redacted)));
    reveal.hidden = !body.querySelector(".private, [data-masked]");
    showGradedRanges(panes);
    panel.setAttribute("aria-busy", "false");
  }

  const section = h(
    "section",
    {
      class: redacted ? "card review textless" : "card review",
      "aria-label": "Review",
      tabindex: -1,
    },
    h("header", {}, h("h2", {}, "Leaks and variants"), !redacted && [tally, progress, download]),
    reviewOmissions(review),
    unkept,
    h("div", { class: "review-columns" }, list.element, panel),
    !redacted && reviewHelp(),
  );
  const moving = { j: () => step(1), k: () => step(-1), "/": () => list.search.focus() };
  const marking = Object.fromEntries(MARK_GRADES.map((grade) => [grade[0], () => mark(grade)]));
  const actions = redacted ? moving : { ...moving, ...marking, u: undo, x: unmark };
  listenToKeys(section, list.search, actions, host);
  marksChanged();
  onListed(pairs);
  return section;
}

function doubtText({ doubt, overridden }) {
  if (overridden) return "· settled by an override";
  const chance = Math.min(99, Math.max(1, Math.round(100 * doubt)));
  return `· about ${chance}% likely to be graded too high or too low`;
}

function whyNoText(pair, detail, redacted) {
  if (!pair) return "No pair is open.";
  if (redacted) return "This page is redacted: it holds no text of any item or row.";
  if (detail?.error) return `This pair cannot be read: ${detail.error.message}.`;
  return "To stay small, this page has no text of this pair.";
}
