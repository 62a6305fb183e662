// Numbers and names as the reader sees them.

const RIGHT_TO_LEFT = /^\P{L}*[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}]/u;
const COUNTS = new Intl.NumberFormat("en");

export const count = (number) => COUNTS.format(number);
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** What a report calls its documents, in the singular, and those among them that are copies. */
export function wording({ overview }) {
  const { noun = "predictions", verdict = "memorized" } = overview ?? {};
  return { noun: noun.replace(/s$/, ""), verdict };
}

/** Rounds as Python does, so that 1/8 is 12% here as it is in the summary and the terminal. */
function fixed(value, digits) {
  const options = { minimumFractionDigits: digits, maximumFractionDigits: digits };
  return new Intl.NumberFormat("en", { ...options, roundingMode: "halfEven" }).format(
    value.toFixed(30),
  );
}

/** The rule of `percent` in wording.py: a few copies never round to none, nor originals to all. */
export function percent(share) {
  let digits = share >= 0.1 && share <= 0.99 ? 0 : 1;
  const atAnEnd = () => [0, 100].includes(Number(fixed(100 * share, digits)));
  while (share > 0 && share < 1 && digits < 10 && atAnEnd()) digits++;
  return `${fixed(100 * share, digits).replace(/\.0$/, "")}%`;
}

export function valueText(kind, value) {
  if (value === null || value === undefined) return "n/a";
  if (kind === "share") return value > 0 && value < 1e-8 ? "<0.000001%" : percent(value);
  if (kind === "count") return count(value);
  return fixed(value, kind === "z" ? 1 : 3).replace("-", "−");
}

/** A score's `label`, `meaning` and `kind`, as results/scores.py declares them. */
export const scoreOf = ({ scores }, name) => scores[name] ?? { label: name };
export const scoreText = (payload, name, value) => valueText(scoreOf(payload, name).kind, value);

/** For parts whose own labels would mislead `dir="auto"`. */
export const directionOf = (text) => (RIGHT_TO_LEFT.test(text) ? "rtl" : "ltr");

export const preview = (text) => Array.from(text.slice(0, 400)).slice(0, 160).join("");
