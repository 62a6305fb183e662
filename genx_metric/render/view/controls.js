// Small controls that several panels use.
import { h } from "./dom.js";
import { count } from "./format.js";

export function button(attributes, ...children) {
  return h("button", { type: "button", ...attributes }, children);
}

export function card(name, title, hint, ...children) {
  const head = h("header", {}, h("h2", {}, title), hint && h("p", { class: "hint" }, hint));
  return h("section", { class: `card ${name}`, "aria-label": title }, head, children);
}

export function toggle(label, title, checked, change) {
  const onchange = (event) => change(event.target.checked);
  const input = h("input", { type: "checkbox", role: "switch", checked, onchange });
  return h("label", { class: "toggle", title }, input, label);
}

/** `options` are pairs of a value and its label. */
export function chooser(label, options, change) {
  return h(
    "select",
    { "aria-label": label, onchange: (event) => change(event.target.value) },
    options.map(([value, text]) => h("option", { value }, text)),
  );
}

export function pager(noun, page, size, total, go) {
  if (total <= size) return null;
  const last = Math.ceil(total / size) - 1;
  // aria-disabled, since a disabled button would drop the keyboard's focus at either end.
  const step = (name, mark, target) =>
    button(
      {
        "aria-label": `${name} page of ${noun}`,
        "aria-disabled": String(target === page),
        "data-key": `${noun}-${name}`,
        onclick: () => target !== page && go(target),
      },
      mark,
    );
  const end = Math.min(total, (page + 1) * size);
  return h(
    "nav",
    { class: "pager", "aria-label": `Pages of ${noun}` },
    step("First", "«", 0),
    step("Previous", "‹", Math.max(0, page - 1)),
    h("span", {}, `${count(page * size + 1)}–${count(end)} of ${count(total)}`),
    step("Next", "›", Math.min(last, page + 1)),
    step("Last", "»", last),
  );
}

const VERDICT_MARKS = { verbatim: "=", edited: "≈", paraphrased: "~", novel: "+" };

export function sentenceBadge(verdict, label = verdict) {
  const mark = h("b", { "aria-hidden": "true" }, VERDICT_MARKS[verdict]);
  return h("span", { class: `badge ${verdict}` }, mark, label);
}

/** `brief` leaves out the `verdict`, which is the report's word for a copy. */
export function documentBadge({ memorized, kind, grade }, verdict, brief = false) {
  if (memorized === null) return null;
  if (!memorized) return h("span", { class: "badge novel" }, `not ${verdict}`);
  if (grade === "variant") {
    const title = `variant: ${kind}`;
    return h("span", { class: "badge variant", title }, brief ? "variant" : title);
  }
  const whole = kind ? `${verdict}: ${kind}` : verdict;
  return h(
    "span",
    { class: `badge ${kind ?? "verbatim"}`, title: whole },
    (brief && kind) || whole,
  );
}

/** Let arrow keys move the focus along `buttons`, of which one alone is a Tab stop. */
export function arrowKeys(buttons, back, forward) {
  buttons.forEach((each, i) => (each.tabIndex = i ? -1 : 0));
  return (event) => {
    const at = buttons.indexOf(event.target);
    const steps = { [back]: at - 1, [forward]: at + 1, Home: 0, End: buttons.length - 1 };
    if (at < 0 || !(event.key in steps)) return;
    event.preventDefault();
    const next = buttons[steps[event.key]] ?? event.target;
    buttons.forEach((each) => (each.tabIndex = each === next ? 0 : -1));
    next.focus();
  };
}

/** An id, whole, since ids may differ anywhere. A long one wraps, if it can after a slash. */
export function idLabel(id) {
  const parts = String(id).split(/(?<=\/)/);
  return h(
    "bdi",
    { class: "id", "data-masked": String(id).includes("•") && id },
    parts.map((part, i) => [i > 0 && h("wbr"), part]),
  );
}

/** A table that shows all of its cells: stacked row by row, if its columns are too wide. */
export function tableBox(table) {
  const box = h("div", { class: "table-box" }, table);
  function fit() {
    box.classList.remove("stacked");
    box.classList.toggle("stacked", table.offsetWidth > box.clientWidth + 1);
  }
  // What has no height does not change its size when the rows are stacked.
  const ruler = h("div");
  box.append(ruler);
  new ResizeObserver(fit).observe(ruler);
  return box;
}

export function notice(...children) {
  return h("p", { class: "notice" }, children);
}
