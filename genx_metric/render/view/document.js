// The open document: its verdict and scores, and around them the parts that show its text.
import { documentBadge, idLabel, notice, toggle } from "./controls.js";
import { fill, h, refill } from "./dom.js";
import { star } from "./favorites.js";
import { slicer } from "./format.js";
import { pairPanel } from "./pair.js";
import { documentScores } from "./scores.js";
import { sentenceList } from "./sentences.js";
import { reportLabel } from "./series.js";
import { stepChart } from "./steps.js";

function readingKey(store) {
  const option = (name, label, title) =>
    toggle(label, title, store.state[name], (value) => store.set({ [name]: value }));
  return h(
    "div",
    { class: "reading-key" },
    h(
      "p",
      { class: "legend" },
      h("span", { class: "exact" }, "exact"),
      h("span", { class: "partial" }, "partial"),
      h("mark", { class: "copied" }, "copied span"),
      h("mark", { class: "copied common" }, "common span"),
      h("span", {}, "Bars: distances of the nearest corpus sentences"),
    ),
    h(
      "p",
      { class: "toggles" },
      option(
        "paperRule",
        "Paper's partial rule",
        "Any two tokens under 5 edits apart match partly",
      ),
      option("commonScale", "Common scale", "Draw every sentence's bars to one scale"),
    ),
  );
}

function reader(store, doc, detail) {
  const reading = { store, detail, slice: slicer(doc.text) };
  const pair = pairPanel(reading);
  const text = sentenceList(reading, pair.show);
  const steps = stepChart(detail, text.highlight);
  const columns = h("div", { class: "columns" }, text.element, pair.element);
  return { nodes: [steps, readingKey(store), columns], redraw: text.redraw };
}

function passages(title, texts) {
  const items = texts.map((text) => h("p", { class: "prose", dir: "auto" }, text));
  return texts.length > 0 && h("div", { class: "passages" }, h("h3", {}, title), items);
}

function documentBody(store, doc, detail) {
  const compared = detail.sentences.some((sentence) => sentence.distances.length);
  const { nodes, redraw } = compared ? reader(store, doc, detail) : {};
  const plain = doc.text.trim()
    ? passages("Prediction", [doc.text])
    : notice("This prediction is empty.");
  const origin = detail.origin !== null && [" Main source: ", idLabel(detail.origin)];
  return {
    redraw,
    nodes: [
      detail.reason && h("p", { class: "reason" }, detail.reason, origin),
      documentScores(store.payload, doc),
      !detail.exactCover &&
        notice("The sources are too entangled to count exactly, so diversity may be too high."),
      passages("Prompt, not scored", detail.prompt ? [detail.prompt] : []),
      nodes ?? plain,
      passages("References", detail.references),
    ],
  };
}

async function loadBody(store, doc) {
  if (doc.detail === null) {
    const why = notice(
      "To stay small, this page has only this prediction's scores and opening words.",
    );
    return {
      nodes: [documentScores(store.payload, doc), passages("Opening words", [doc.text]), why],
    };
  }
  try {
    return documentBody(store, doc, await store.detail(doc.detail));
  } catch (error) {
    const message = `This document cannot be read: ${error.message}. The report may be damaged.`;
    return { nodes: h("p", { class: "notice", role: "alert" }, message) };
  }
}

export function documentPanel(store) {
  const [head, body] = [h("header"), h("div", { class: "document-body" })];
  const panel = h("section", { class: "card document", "aria-label": "Open document" }, head, body);
  if (!store.state.open) return fill(panel, notice("This report has no predictions."));
  let redraw = null;
  store.watch(["open", "favorites"], ({ open }) =>
    refill(
      head,
      h("h2", {}, "Document ", idLabel(open.id)),
      documentBadge(open),
      store.byReport.length > 1 && reportLabel(store.payload, open.report),
      star(store, open),
    ),
  );
  store.watch(["open"], async ({ open }) => {
    panel.setAttribute("aria-busy", "true");
    const loaded = await loadBody(store, open);
    if (open !== store.state.open) return;
    redraw = loaded.redraw;
    fill(body, loaded.nodes);
    panel.setAttribute("aria-busy", "false");
  });
  store.watch(["paperRule", "commonScale"], () => redraw?.());
  return panel;
}
