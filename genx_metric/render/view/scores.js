// Scores with their meanings: of whole reports, and of one document.
import { h } from "./dom.js";
import { scoreOf, scoreText } from "./format.js";
import { baselineLabel, reportLabel } from "./series.js";

const SCORE_GROUPS = {
  copying: "Scores against the corpus",
  reference: "Scores against the references",
};

function intervalText(payload, report, name) {
  const ends = report.intervals[name];
  if (!ends || ends.includes(null)) return null;
  const texts = ends.map((end) => scoreText(payload, name, end));
  return h("small", { class: "interval", title: "95% interval" }, texts.join("–"));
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

function tile(payload, report, name) {
  const { label, meaning } = payload.scores[name];
  const [value, human] = [
    scoreText(payload, name, report.scores[name]),
    baselineText(payload, name),
  ];
  return h(
    "div",
    { class: "tile", "data-score": name },
    h("h3", {}, label),
    h(
      "div",
      { class: "figures" },
      h("p", { class: "figure" }, h("b", {}, value), intervalText(payload, report, name)),
      human && h("p", { class: "human" }, baselineLabel(payload.baselines), h("b", {}, human)),
    ),
    h("p", { class: "meaning" }, meaning),
  );
}

/** A row a model, with each score's interval and its test against the first. */
function scoreTable(payload, names) {
  const { reports, scores, baselines } = payload;
  const cell = (report, name) =>
    h(
      "td",
      { "data-score": name },
      name in report.scores && h("b", {}, scoreText(payload, name, report.scores[name])),
      intervalText(payload, report, name),
      pValueText(report, name),
    );
  const row = (label, cells) => h("tr", {}, h("th", { scope: "row" }, label), cells);
  const humans = names.map((name) => baselineText(payload, name));
  const body = [
    reports.map(
      (report, i) =>
        names.some((name) => name in report.scores) &&
        row(
          reportLabel(payload, i),
          names.map((name) => cell(report, name)),
        ),
    ),
    humans.some(Boolean) &&
      row(
        baselineLabel(baselines),
        humans.map((text) => h("td", {}, text)),
      ),
  ];
  const heads = names.map((name) => h("th", { title: scores[name].meaning }, scores[name].label));
  const table = h("table", {}, h("thead", {}, h("tr", {}, h("td"), heads)), h("tbody", {}, body));
  const isTested = reports.some(({ pValues }) => names.some((name) => (pValues[name] ?? -1) >= 0));
  const tests = ", and two-sided p-values against the first model, not corrected for many tests";
  return [
    h("div", { class: "table-box", tabindex: 0 }, table),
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
  const { reports, scores } = payload;
  if (reports.every((report) => report.overview)) return null;
  return Object.entries(SCORE_GROUPS).map(([group, label]) => {
    const names = Object.keys(scores).filter((name) => scores[name].group === group);
    const [kind, content] =
      reports.length > 1
        ? ["comparison", scoreTable(payload, names)]
        : ["tiles", names.map((name) => tile(payload, reports[0], name))];
    const attributes = { class: `card ${kind} ${group}`, "aria-label": label };
    return names.length > 0 && h("section", attributes, content);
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

export function documentScores(payload, { scores }) {
  const names = Object.keys(scores);
  const values = names.map((name) =>
    definition(payload, name, scoreText(payload, name, scores[name])),
  );
  const summary = h("summary", {}, h("dl", {}, values), explainLink());
  const attributes = { class: "document-scores explained" };
  return names.length > 0 && h("details", attributes, summary, glossary(payload, names));
}
