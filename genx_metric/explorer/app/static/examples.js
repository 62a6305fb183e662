// Asks before an example takes the place of what the visitor has pasted or uploaded.

const PLACES = "#one, .source";
const ownPlaces = new WeakSet();
let question = null;
let isAllowed = false;

const holdsSomething = (place) =>
  place.querySelector("textarea")?.value.trim() || place.querySelector(".file-preview");

function placesOf(button) {
  if (button.id === "use-demo-corpus") return [document.querySelector("#corpus")];
  return [...button.closest("[role=tabpanel]").querySelectorAll(PLACES)];
}

function answerButton(label, act) {
  const onclick = () => {
    question.remove();
    act();
  };
  return Object.assign(document.createElement("button"), { textContent: label, onclick });
}

function askBeforeReplacing(button, places) {
  const names = places.map((place) => place.querySelector("h2")?.textContent.toLowerCase() ?? "text");
  const text = `This would replace your ${new Intl.ListFormat("en-GB").format(names)}.`;
  const keep = answerButton("Keep mine", () => button.focus());
  const replace = answerButton("Replace", () => {
    isAllowed = true;
    button.focus();
    button.click();
  });
  question = Object.assign(document.createElement("div"), { className: "question" });
  Object.assign(question, { role: "alertdialog", ariaLabel: text });
  question.onkeydown = ({ key }) => key === "Escape" && keep.click();
  question.append(text, replace, keep);
  button.closest(".row").after(question);
  keep.focus();
}

// This runs before Gradio's own listener.
function guardExample(event) {
  const button = event.target.closest?.("button.example");
  if (!button) return;
  question?.remove();
  const places = placesOf(button);
  const own = places.filter((place) => ownPlaces.has(place) && holdsSomething(place));
  if (own.length && !isAllowed) {
    event.stopPropagation();
    askBeforeReplacing(button, own);
  } else places.forEach((place) => ownPlaces.delete(place));
  isAllowed = false;
}

function noteOwn({ type, target }) {
  const place = target.closest?.(PLACES);
  if (place && (type === "drop" || target.matches("textarea, [type=file]"))) ownPlaces.add(place);
}

document.addEventListener("click", guardExample, true);
for (const type of ["input", "change", "drop"]) document.addEventListener(type, noteOwn, true);
