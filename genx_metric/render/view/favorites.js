// Starred documents: kept in the browser by position, never by text, and exported as files.
import { button } from "./controls.js";
import { saveFile } from "./dom.js";
import { clearId } from "./secrets.js";

export function star(store, doc) {
  const starred = store.state.favorites.has(doc.key);
  return button(
    {
      class: "star",
      "aria-label": `Favourite ${doc.id}`,
      "aria-pressed": String(starred),
      "data-key": `star-${doc.key}`,
      onclick: () => store.toggleFavorite(doc),
    },
    starred ? "★" : "☆",
  );
}

function csvCell(value) {
  if (typeof value !== "string") return String(value ?? "");
  const inert = /^(\s*[=+\-@＝＋－＠]|[\t\r\n])/.test(value) ? `'${value}` : value;
  return `"${inert.replaceAll('"', '""')}"`;
}

function asCsv(rows) {
  const columns = [...new Set(rows.flatMap(Object.keys))];
  const lines = [columns, ...rows.map((row) => columns.map((column) => row[column]))];
  // Without the byte order mark, Excel misreads UTF-8.
  return `\ufeff${lines.map((cells) => `${cells.map(csvCell).join(",")}\r\n`).join("")}`;
}

export function exportFavorites({ documents, payload, state }, format) {
  const rows = documents
    .filter((doc) => state.favorites.has(doc.key))
    .map(({ report, position, id, memorized, kind, source, reason, scores, text, detail }) => ({
      report: payload.reports[report].name,
      position,
      id: clearId(payload, id),
      memorized,
      kind,
      source: clearId(payload, source),
      ...scores,
      ...(payload.redacted ? {} : { reason, [detail === null ? "preview" : "text"]: text }),
    }));
  const content = format === "csv" ? asCsv(rows) : JSON.stringify(rows, null, 2);
  saveFile(`genx-favourites.${format}`, content);
}
