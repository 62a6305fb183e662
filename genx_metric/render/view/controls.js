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

export function sentenceBadge(verdict) {
  const mark = h("b", { "aria-hidden": "true" }, VERDICT_MARKS[verdict]);
  return h("span", { class: `badge ${verdict}` }, mark, verdict);
}

export function documentBadge({ memorized, kind }) {
  if (memorized === null) return null;
  if (!memorized) return h("span", { class: "badge novel" }, "not memorized");
  return h("span", { class: "badge verbatim" }, kind ? `memorized: ${kind}` : "memorized");
}

/** An id, kept apart from the direction of the words around it. */
export function idLabel(id) {
  return h("bdi", { class: "id", title: id }, id);
}

export function notice(...children) {
  return h("p", { class: "notice" }, children);
}
