// Figures with their meanings: an overview's tiles, several reports' scores, and one document's.
import { tableBox } from "./controls.js";
import { h } from "./dom.js";
import { scoreOf, scoreText, valueText } from "./format.js";
import { baselineLabel, reportLabel } from "./plot.js";

const SCORE_GROUPS = {
  copying: "Scores against the corpus",
  reference: "Scores against the references",
};

function intervalText({ interval, kind }) {
  const texts = interval?.map((end) => valueText(kind, end));
  return texts && h("small", { class: "interval", title: "95% interval" }, texts.join("–"));
}

function pValueText({ pValues, paired }, name) {
  const p = pValues[name] ?? null;
  if (p === null) return null;
  const title = `${paired ? "Paired" : "Unpaired"} test against the first model`;
  const attributes = { class: p < 0.05 ? "p-value low" : "p-value", title };
  return h("small", attributes, p < 0.001 ? "p < 0.001" : `p = ${p.toFixed(3)}`);
}

function baselineText(payload, name) {
  const values = payload.baselines.filter(({ scores }) => name in scores);
  return [...new Set(values.map(({ scores }) => scoreText(payload, name, scores[name])))].join(
    ", ",
  );
}

export function figureTile(payload, tile) {
  const { label, value, kind, detail, meaning, score } = tile;
  const human = score && baselineText(payload, score);
  const figure = [h("b", {}, valueText(kind, value)), intervalText(tile)];
  return h(
    "div",
    { class: "tile", "data-score": score },
    h("h3", {}, label),
    h(
      "div",
      { class: "figures" },
      h("p", { class: "figure" }, figure, detail && h("small", {}, detail)),
      human && h("p", { class: "human" }, baselineLabel(payload.baselines), h("b", {}, human)),
    ),
    meaning && h("p", { class: "meaning" }, meaning),
  );
}

const tileOf = ({ tiles }, name) => tiles.find(({ score }) => score === name);

/** A row a model, with each score's interval and its test against the first. */
function scoreTable(payload, names) {
  const { reports, scores, baselines } = payload;
  const cell = (report, name, tile = tileOf(report, name)) =>
    h(
      "td",
      { "data-score": name, "data-label": scores[name].label },
      tile && [h("b", {}, valueText(tile.kind, tile.value)), intervalText(tile)],
      pValueText(report, name),
    );
  const row = (label, cells) => h("tr", {}, h("th", { scope: "row" }, label), cells);
  const humans = names.map((name) => baselineText(payload, name));
  const body = [
    reports.map(
      (report, i) =>
        names.some((name) => tileOf(report, name)) &&
        row(
          reportLabel(payload, i),
          names.map((name) => cell(report, name)),
        ),
    ),
    humans.some(Boolean) &&
      row(
        baselineLabel(baselines),
        humans.map((text, i) => h("td", { "data-label": scores[names[i]].label }, text)),
      ),
  ];
  const heads = names.map((name) => h("th", { title: scores[name].meaning }, scores[name].label));
  const table = h("table", {}, h("thead", {}, h("tr", {}, h("td"), heads)), h("tbody", {}, body));
  const isTested = reports.some(({ pValues }) => names.some((name) => (pValues[name] ?? -1) >= 0));
  const tests = ", and two-sided p-values against the first model, not corrected for many tests";
  return [
    tableBox(table),
    h(
      "details",
      { class: "explained" },
      h(
        "summary",
        { class: "hint" },
        `With 95% intervals${isTested ? tests : ""}. `,
        explainLink(),
      ),
      glossary(payload, names),
    ),
  ];
}

export function scoreTiles(payload) {
  const { reports } = payload;
  // Most reports have no empty prediction, and a tile that says so is noise.
  const tiles = reports.flatMap((r) => r.tiles).filter((t) => t.value || t.score !== "empty_rate");
  return Object.entries(SCORE_GROUPS).map(([group, label]) => {
    const own = tiles.filter((tile) => tile.group === group);
    if (own.length === 0) return null;
    const [kind, content] =
      reports.length > 1
        ? ["comparison", scoreTable(payload, [...new Set(own.map(({ score }) => score))])]
        : ["tiles", own.map((tile) => figureTile(payload, tile))];
    return h("section", { class: `card ${kind} ${group}`, "aria-label": label }, content);
  });
}

const explainLink = () => h("span", { class: "link" }, "explain");

function definition(payload, name, value) {
  const { label, meaning } = scoreOf(payload, name);
  const parts = [h("dt", {}, label), h("dd", {}, value ?? meaning)];
  return h("div", { "data-score": name, title: value && meaning }, parts);
}

function glossary(payload, names) {
  return h(
    "dl",
    { class: "glossary" },
    names.map((name) => definition(payload, name)),
  );
}

export function documentScores(payload, { scores }, remarks) {
  const names = Object.keys(scores);
  const values = names.map((name) =>
    definition(payload, name, [
      scoreText(payload, name, scores[name]),
      remarks[name] && h("span", { class: "hint remark" }, ` (${remarks[name]})`),
    ]),
  );
  const summary = h("summary", {}, h("dl", {}, values), explainLink());
  const attributes = { class: "document-scores explained" };
  return names.length > 0 && h("details", attributes, summary, glossary(payload, names));
}
