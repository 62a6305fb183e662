// The overview: a point a document, in front of the baseline.
import { button, card } from "./controls.js";
import { fill, h, refill, svg } from "./dom.js";
import { percent, plural, scoreOf, scoreText } from "./format.js";
import {
  axes,
  baselineLabel,
  brushable,
  clamp,
  glyph,
  linear,
  reportLabel,
  roundTicks,
  seriesClass,
  shape,
  shownBaselines,
} from "./plot.js";
import { flipped } from "./store.js";

const FIELD = { left: 42, right: 352, top: 4, bottom: 252 };
const REACH = 8;
const CROWD = 300;
const PLOT_KEYS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

const PAPER_AXES = [
  { name: "diversity", low: "one source", high: "many sources" },
  { name: "distinctiveness", low: "copied", high: "new" },
];
// A scan finds no nearest neighbours, and so has neither of the paper's scores.
const SCAN_AXES = [
  { name: "copied_fraction", low: "none", high: "all" },
  { name: "copy_score", low: "new", high: "copied" },
];

function scatterScales(payload, [across, up], heights) {
  const ticks = roundTicks(
    heights.reduce((a, b) => Math.max(a, b), 0.1),
    7,
  );
  const label = ({ name, low, high }) =>
    `← ${low}      ${scoreOf(payload, name).label}      ${high} →`;
  return [
    {
      scale: linear([0, 1], [FIELD.left + 8, FIELD.right - 10]),
      ticks: [0, 0.25, 0.5, 0.75, 1],
      format: scoreOf(payload, across.name).kind === "share" ? percent : undefined,
      label: label(across),
    },
    {
      scale: linear([0, ticks.at(-1)], [FIELD.bottom - 6, FIELD.top + 8]),
      ticks,
      label: label(up),
    },
  ];
}

/** One path for many points. Those that share a spot are drawn once, and larger. */
function pointPath(places, report, radius, className) {
  const spots = Map.groupBy(places, ({ x, y }) => `${Math.round(x)} ${Math.round(y)}`);
  const marks = Array.from(spots.values(), (spot) => {
    const grown = radius * Math.min(2.4, spot.length ** 0.25);
    return shape(report, Math.round(spot[0].x), Math.round(spot[0].y), Math.round(grown * 4) / 4);
  });
  return svg("path", { class: className, d: marks.join("") });
}

function pointLayers(places, { listed, hidden }) {
  const inList = new Set(listed);
  // In a crowd, outlines merge and would pass for filled points, so they shrink and turn pale.
  const isSlight = (kind) => places.length > CROWD && kind !== "solid";
  const kindOf = ({ doc }) => (!inList.has(doc) ? "faded" : doc.memorized ? "solid" : "hollow");
  const kinds = Map.groupBy(
    places.filter(({ doc }) => !hidden.has(doc.report)),
    kindOf,
  );
  return ["faded", "hollow", "solid"].map((kind) =>
    Array.from(
      Map.groupBy(kinds.get(kind) ?? [], ({ doc }) => doc.report),
      ([report, group]) =>
        pointPath(
          group,
          report,
          isSlight(kind) ? 2 : 3.5,
          `${kind} ${seriesClass(report)}${isSlight(kind) ? " slight" : ""}`,
        ),
    ),
  );
}

function scatterLegend(store, hasBaseline) {
  const { payload } = store;
  const legend = h("div", { class: "legend" });
  const reportSwitch = (hidden, i) =>
    button(
      {
        class: "chip",
        "aria-pressed": String(!hidden.has(i)),
        "data-key": `report-${i}`,
        onclick: () => store.set({ hidden: flipped(hidden, i) }),
      },
      reportLabel(payload, i),
    );
  const label = baselineLabel(payload.baselines);
  store.watch(["hidden"], ({ hidden }) =>
    refill(
      legend,
      h("span", {}, glyph(0), "memorized"),
      h("span", {}, glyph(0, "hollow"), "not"),
      hasBaseline && h("span", {}, glyph(0, "baseline"), label),
      payload.reports.length > 1 &&
        h(
          "div",
          { class: "chips" },
          payload.reports.map((_, i) => reportSwitch(hidden, i)),
        ),
    ),
  );
  return legend;
}

function boxBetween(a, b) {
  const xs = [a.x, b.x].map((x) => clamp(x, FIELD.left, FIELD.right));
  const ys = [a.y, b.y].map((y) => clamp(y, FIELD.top, FIELD.bottom));
  const [x, y] = [Math.min(...xs), Math.min(...ys)];
  return { x, y, width: Math.max(...xs) - x, height: Math.max(...ys) - y };
}

function spotText(payload, names, [{ doc }, ...others]) {
  const scores = names.map(
    (name) => `${scoreOf(payload, name).label} ${scoreText(payload, name, doc.scores[name])}`,
  );
  const more = others.length > 0 && ` and ${plural(others.length, "other")}`;
  return [h("b", {}, h("bdi", {}, doc.id), more), scores.join(", ")];
}

function listenToScatter(store, chart, placeOf, showBox, tip, names) {
  const reachable = () => store.state.matching.map((doc) => placeOf.get(doc)).filter(Boolean);
  const near = ({ x, y }) => {
    const away = (place) => Math.hypot(place.x - x, place.y - y);
    return reachable()
      .filter((place) => away(place) <= REACH)
      .sort((a, b) => away(a) - away(b));
  };
  const pick = (label, places, box) => ({
    label,
    box,
    documents: new Set(places.map((p) => p.doc)),
  });
  brushable(chart, {
    hover(at) {
      const spot = at ? near(at) : [];
      fill(tip, spot.length > 0 && spotText(store.payload, names, spot));
      tip.classList.toggle("low", at?.y < FIELD.bottom / 3);
    },
    drag: (from, to) => showBox(boxBetween(from, to)),
    cancel: () => showBox(store.state.picked?.box),
    brush(from, to) {
      const box = boxBetween(from, to);
      const inside = ({ x, y }) =>
        x >= box.x && x <= box.x + box.width && y >= box.y && y <= box.y + box.height;
      store.set({ picked: pick("In the brushed area", [...placeOf.values()].filter(inside), box) });
    },
    // A crowded spot becomes the list, and each further click opens the next of its documents.
    click(at) {
      const spot = near(at);
      if (!spot.length) return store.set({ picked: null });
      const current = spot.findIndex(({ doc }) => doc === store.state.open);
      const again = spot.length === store.state.listed.length;
      const { picked } = store.state;
      const kept = picked?.documents.has(spot[0].doc) && picked.box ? picked : null;
      store.set({ picked: spot.length > 1 ? pick("At this spot", spot) : kept });
      store.show(spot[again ? (current + 1) % spot.length : 0].doc);
    },
  });
  chart.addEventListener("keydown", (event) => {
    const { listed, open } = store.state;
    if (event.key === "Escape") store.set({ picked: null });
    if (!(event.key in PLOT_KEYS) || !listed.length) return;
    event.preventDefault();
    store.set({ open: listed.at((listed.indexOf(open) + PLOT_KEYS[event.key]) % listed.length) });
  });
}

export function scatterCard(store) {
  const { payload } = store;
  const isScanned = ({ scores }) => "copy_score" in scores && !("distinctiveness" in scores);
  const plotted = store.documents.some(isScanned) ? SCAN_AXES : PAPER_AXES;
  const names = plotted.map(({ name }) => name);
  const pointOf = (doc) => names.map((name) => doc.scores[name]);
  const scored = store.documents.filter((doc) => pointOf(doc).every(Number.isFinite));
  if (!scored.length) return null;
  const pointsOf = (baselines) =>
    plotted === PAPER_AXES ? baselines.flatMap((b) => b.points) : [];
  const humans = pointsOf(payload.baselines);
  const heights = [...scored.map(pointOf), ...humans].map(([, up]) => up);
  const [x, y] = scatterScales(payload, plotted, heights);
  const locate = (across, up) => ({ x: x.scale(across), y: y.scale(up) });
  const places = scored.map((doc) => ({ doc, ...locate(...pointOf(doc)) }));
  const placeOf = new Map(places.map((place) => [place.doc, place]));

  const [behind, points, brush, ring] = [
    svg("g"),
    svg("g", { class: "points" }),
    svg("g"),
    svg("g"),
  ];
  const axisNames = names.map((name) => scoreOf(payload, name).label).join(" against ");
  const label = `${axisNames}. Arrow keys open each listed document in turn.`;
  const chart = svg(
    "svg",
    {
      class: "plot",
      viewBox: "0 0 356 290",
      tabindex: 0,
      role: "application",
      "aria-label": label,
    },
    [axes(FIELD, x, y), behind, brush, points, ring],
  );
  const tip = h("div", { class: "tip" });
  const showBox = (box) => fill(brush, box && svg("rect", { class: "brush", ...box }));
  listenToScatter(store, chart, placeOf, showBox, tip, names);

  store.watch(["hidden"], ({ hidden }) => {
    const shown = pointsOf(shownBaselines(payload, hidden)).map((point) => locate(...point));
    fill(behind, pointPath(shown, 0, 5, "baseline"));
  });
  store.watch(["listed"], (state) => {
    fill(points, pointLayers(places, state));
    showBox(state.picked?.box);
  });
  store.watch(["open"], ({ open }) => {
    const place = placeOf.get(open);
    fill(ring, place && svg("circle", { class: "ring", cx: place.x, cy: place.y, r: 9 }));
  });
  const figure = h("div", { class: "figure-box" }, chart, tip);
  const legend = scatterLegend(store, humans.length > 0);
  return card("scatter", "Overview", "Click to open, drag to filter", figure, legend);
}
