// Light or dark: the reader's choice, else the model's, else the host page's, else the system's.
import { recall, remember } from "./store.js";

function hostIsDark(system) {
  const { classList, dataset } = document.body;
  if (dataset.jpThemeLight) return dataset.jpThemeLight === "false";
  if (dataset.vscodeThemeKind) return !dataset.vscodeThemeKind.includes("light");
  if (document.querySelector(".gradio-container")) return classList.contains("dark");
  return system.matches;
}

export function followTheme(frame, requested) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const observer = new MutationObserver(refresh);
  let chosen = recall("theme", null);
  let lastRequested = requested();

  function refresh() {
    // What the model asks for later outranks an earlier choice.
    if (lastRequested !== (lastRequested = requested())) chosen = null;
    const fixed = [chosen, requested()].find((theme) => theme === "light" || theme === "dark");
    frame.dataset.theme = fixed ?? (hostIsDark(system) ? "dark" : "light");
  }

  observer.observe(document.body, { attributes: true });
  system.addEventListener("change", refresh);
  return {
    refresh,
    toggle() {
      chosen = frame.dataset.theme === "dark" ? "light" : "dark";
      // Switching back to the host's own theme lets later visits follow the host again.
      remember("theme", (chosen === "dark") === hostIsDark(system) ? null : chosen);
      refresh();
    },
    stop() {
      observer.disconnect();
      system.removeEventListener("change", refresh);
    },
  };
}
