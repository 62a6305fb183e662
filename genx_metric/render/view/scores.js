// Scores with their meanings: of whole reports, and of one document.
import { h } from "./dom.js";
import { scoreName, scoreText } from "./format.js";
import { baselineLabel, reportLabel } from "./series.js";

const COPYING = [
  "memorized_rate",
  "secret_rate",
  "distinctiveness",
  "diversity",
  "copied_fraction",
  "copying_z",
];

function intervalText(report, name) {
  const ends = report.intervals[name];
  if (!ends || ends.includes(null)) return null;
  return h("small", { title: "95% interval" }, ends.map((end) => scoreText(name, end)).join("–"));
}

function baselineScores({ baselines }, name) {
  const values = baselines.filter(({ scores }) => name in scores).map(({ scores }) => scores[name]);
  const texts = [...new Set(values.map((value) => scoreText(name, value)))];
  const value = h("b", {}, texts.join(", "));
  const label = h("span", {}, baselineLabel(baselines));
  return texts.length > 0 && h("p", { class: "human" }, label, value);
}

function tile(payload, name) {
  const several = payload.reports.length > 1;
  const row = (report, i) =>
    h(
      "p",
      { class: several ? "figure row" : "figure" },
      several && reportLabel(payload, i),
      h("b", {}, scoreText(name, report.scores[name])),
      !several && intervalText(report, name),
    );
  const rows = payload.reports.map((report, i) => name in report.scores && row(report, i));
  return h(
    "div",
    { class: "tile", "data-score": name },
    h("h3", {}, scoreName(name)),
    h("div", { class: "figures" }, rows, baselineScores(payload, name)),
    h("p", { class: "meaning" }, payload.meanings[name]),
  );
}

export function scoreTiles(payload) {
  const { reports } = payload;
  const names = [...new Set(reports.flatMap((report) => Object.keys(report.scores)))];
  const copying = COPYING.filter((name) => names.includes(name));
  if (reports.some((report) => report.scores.empty_rate)) copying.push("empty_rate");
  const reference = names.filter((name) => !COPYING.includes(name) && name !== "empty_rate");
  const group = (kind, label, members) =>
    members.length > 0 &&
    h(
      "section",
      { class: `card tiles ${kind}`, "aria-label": label },
      members.map((name) => tile(payload, name)),
    );
  return [
    group("copying", "Scores against the corpus", copying),
    group("reference", "Scores against the references", reference),
  ];
}

export function documentScores({ meanings }, { scores }) {
  const names = Object.keys(scores);
  const pair = (name, value) =>
    h(
      "div",
      { "data-score": name, title: meanings[name] },
      h("dt", {}, scoreName(name)),
      h("dd", {}, value),
    );
  return (
    names.length > 0 &&
    h(
      "details",
      { class: "document-scores" },
      h(
        "summary",
        {},
        h(
          "dl",
          {},
          names.map((name) => pair(name, scoreText(name, scores[name]))),
        ),
        h("span", { class: "link" }, "explain"),
      ),
      h(
        "dl",
        { class: "glossary" },
        names.map((name) => pair(name, meanings[name])),
      ),
    )
  );
}
