// The open document: its verdict and scores, and below them one of two views of its text.
import { rolesIn, scoreRemarks, sourceList } from "./attribution.js";
import { button, documentBadge, idLabel, notice } from "./controls.js";
import { h, refill } from "./dom.js";
import { star } from "./favorites.js";
import { wording } from "./format.js";
import { reportLabel } from "./plot.js";
import { documentScores } from "./scores.js";
import { secretSwitch } from "./secrets.js";
import { sentenceView } from "./sentences.js";
import { sideBySide } from "./sides.js";
import { stepChart } from "./steps.js";
import { readText, structureLayers, templateLayer } from "./text.js";

const VIEWS = { sides: "Side by side", sentences: "Sentences" };

function passages(title, contents) {
  const items = contents.map((content) => h("p", { class: "prose", dir: "auto" }, content));
  return items.length > 0 && h("div", { class: "passages" }, h("h3", {}, title), items);
}

function verdictLine(store, doc, detail) {
  const sources = sourceList(doc, detail, (source) => store.show(doc, { source }));
  const gap = doc.reason && sources && " ";
  return (doc.reason || sources) && h("p", { class: "reason" }, doc.reason, gap, sources);
}

function viewBar(store, { sides }, view, key, reveal) {
  const choice = ([name, label]) =>
    button(
      {
        "aria-pressed": String(name === view),
        "data-key": `view-${name}`,
        onclick: () => store.set({ view: name, target: null }),
      },
      label,
    );
  return h(
    "div",
    { class: "view-bar" },
    sides && view && h("div", { class: "views", role: "group" }, Object.entries(VIEWS).map(choice)),
    key,
    reveal,
  );
}

/** The reader's choice of view, unless only the other can show what was asked for. */
function viewOf({ sides, sentences, spans }, preferred, { source, span }) {
  const isJudged = spans.length > 0 || sentences.some(({ verdict }) => verdict);
  if (!sides) return isJudged ? "sentences" : null;
  if (sides.sources.some(({ id }) => id === source)) return "sides";
  const { start, end } = spans[span] ?? {};
  const isLinked = sides.passages.some((passage) => passage.start < end && passage.end > start);
  return span === undefined || isLinked ? preferred : "sentences";
}

function plainView({ detail, text }) {
  if (!text.slice(0).trim()) return { nodes: notice("This document is empty.") };
  const { fields, code, templates } = detail;
  const layers = [...structureLayers(text, fields, code), templateLayer(templates)];
  return { nodes: passages("Text", [text.marked(0, text.length, layers)]) };
}

async function textBody(store, doc, detail, target, { toggle, revealed }) {
  const roles = rolesIn(store.payload.reports[doc.report], doc);
  const reading = { store, detail, revealed, roles, text: readText(doc, revealed) };
  const view = viewOf(detail, store.state.view, target);
  const draw = { sides: sideBySide, sentences: sentenceView }[view] ?? plainView;
  const { key, nodes, start, redraw } = await draw(reading);
  const whole = (veiled) => {
    const text = readText(veiled, revealed);
    return text.marked(0, text.length);
  };
  const isInputShown = view === "sides" && detail.sides.sources.some(({ id }) => id === null);
  const input = detail.input === null || isInputShown ? [] : [await store.quote(detail.input)];
  return {
    start,
    redraw,
    nodes: [
      viewBar(store, detail, view, key, toggle),
      passages("Prompt, not scored", detail.prompt ? [whole(detail.prompt)] : []),
      nodes,
      passages("Input", input.map(whole)),
      passages("References", detail.references.map(whole)),
    ],
  };
}

function bodyWithoutText(store, doc, detail) {
  if (store.payload.redacted) {
    const why = notice("This page is redacted: it holds no text of this document or its sources.");
    return { nodes: [detail && stepChart(detail)?.element, why] };
  }
  const why = notice(
    "To stay small, this page has only this document's scores and opening words.",
  );
  return { nodes: [passages("Opening words", [doc.text]), why] };
}

async function loadBody(store, doc, target, secrets) {
  try {
    const detail = doc.detail === null ? null : await store.detail(doc.detail);
    const body =
      detail && !store.payload.redacted
        ? await textBody(store, doc, detail, target, secrets)
        : bodyWithoutText(store, doc, detail);
    const top = [
      verdictLine(store, doc, detail),
      documentScores(store.payload, doc, scoreRemarks(doc, detail)),
      detail?.exactCover === false &&
        notice("The sources are too entangled to count exactly, so diversity may be too high."),
    ];
    return { ...body, nodes: [top, body.nodes] };
  } catch (error) {
    const message = `This document cannot be read: ${error.message}. The report may be damaged.`;
    return { nodes: h("p", { class: "notice", role: "alert" }, message) };
  }
}

function documentHead(store, doc) {
  return [
    h("h2", { tabindex: -1, "data-key": "heading" }, "Document ", idLabel(doc.id)),
    documentBadge(doc, wording(store.payload.reports[doc.report]).verdict),
    store.byReport.length > 1 && reportLabel(store.payload, doc.report),
    star(store, doc),
  ];
}

/** A document may be opened with a `target`: a `source` or `span` to show, and whether to `focus`. */
export function documentPanel(store) {
  const [head, body] = [h("header"), h("div", { class: "document-body" })];
  const panel = h("section", { class: "card document", "aria-label": "Open document" }, head, body);
  let [latest, redraw] = [null, null];

  // On a narrow page the document lies below the list, where a change would go unseen.
  function bringIntoView(found, { focus }) {
    const { top, bottom } = panel.getBoundingClientRect();
    const isBelow = panel.offsetWidth > 0.9 * panel.closest(".workbench").offsetWidth;
    const isAway = top > (isBelow ? 120 : innerHeight - 200) || top < -120 || bottom < 120;
    if (isAway) panel.scrollIntoView({ block: "start" });
    if (focus) (found || head.querySelector("h2")).focus({ preventScroll: !found });
  }

  const secrets = secretSwitch(panel, store.payload);
  store.watch(["open"], secrets.reset);
  store.watch(["open", "favorites"], ({ open }) => {
    refill(head, open && documentHead(store, open));
    secrets.drawIds();
  });
  store.watch(["open", "target", "view"], async ({ open, target }) => {
    const asked = target?.doc === open ? target : null;
    panel.setAttribute("aria-busy", "true");
    const none = { nodes: notice("Every model is hidden. Pick one under the plot to show it.") };
    const loading = (latest = open ? loadBody(store, open, asked ?? {}, secrets) : none);
    const loaded = await loading;
    if (loading !== latest) return;
    redraw = loaded.redraw;
    refill(body, loaded.nodes);
    const found = loaded.start?.(asked ?? {});
    secrets.drawIds();
    if (asked) bringIntoView(found, asked);
    panel.setAttribute("aria-busy", "false");
  });
  store.watch(["paperRule", "commonScale"], () => redraw?.());
  return panel;
}
