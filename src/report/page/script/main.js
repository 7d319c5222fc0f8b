// Keeps the page in step with its address.

import { data } from "./data.js";
import { showFunction } from "./diff.js";
import { find, make } from "./dom.js";
import { choose, readState } from "./state.js";
import { showTable } from "./table.js";

const controls = [...document.forms].flatMap((form) => [...form.elements]);
const functionDialog = find("#function", HTMLDialogElement);

/**
 * @param {string} policy
 * @param {string} target
 */
function showDetails(policy, target) {
  for (const panel of document.querySelectorAll("[data-policy]")) {
    panel.toggleAttribute("hidden", panel.getAttribute("data-policy") !== policy);
    if (panel.hasAttribute("hidden")) continue;
    const tables = [...panel.querySelectorAll("[data-target]")];
    const chosen = tables.find((table) => !target || table.getAttribute("data-target") === target);
    for (const table of tables) table.toggleAttribute("hidden", table !== chosen);
    const unparsed = chosen?.querySelector("script");
    if (unparsed) unparsed.outerHTML = unparsed.text;
    panel.querySelector("[data-unchanged]")?.toggleAttribute("hidden", chosen !== undefined);
  }
}

function render() {
  const state = readState();
  const policy =
    data.policies.find(({ name }) => name === state.get("policy")) ??
    data.policies.find(({ differing }) => differing.length > 0) ??
    data.policies[0];
  const [metric = -1] = [state.get("metric"), "weighted_instructions", data.measures[0]?.name]
    .map((wanted) => data.measures.findIndex(({ name }) => name === wanted))
    .filter((index) => index >= 0);
  state.set("policy", policy.name);
  state.set("metric", data.measures[metric]?.name ?? "");
  for (const control of controls) {
    if (control instanceof HTMLInputElement && control.type === "checkbox") {
      control.checked = state.has(control.name);
    } else if (control instanceof HTMLInputElement || control instanceof HTMLSelectElement) {
      control.value = state.get(control.name) ?? "";
    }
  }
  showDetails(policy.name, state.get("target") ?? "");
  showTable(state, policy, metric);
  showFunction(state, policy);
}

function scrollToSection() {
  document.getElementById(readState().get("at") ?? "")?.scrollIntoView();
}

for (const form of document.forms) {
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", ({ target }) => {
    if (!(target instanceof HTMLInputElement || target instanceof HTMLSelectElement)) return;
    const cleared =
      target instanceof HTMLInputElement && target.matches("[type=checkbox]:not(:checked)");
    const at = form.id === "filters" ? "functions" : "details";
    const changes = { at, page: "", [target.name]: cleared ? "" : target.value };
    choose(changes, target.type === "search" ? "replaceState" : "pushState");
  });
}

// A link changes only the choices that it names.
document.addEventListener("click", (event) => {
  const link = event.target instanceof Element && event.target.closest("a[href^='#']");
  if (!(link instanceof HTMLAnchorElement) || event.ctrlKey || event.metaKey || event.shiftKey)
    return;
  event.preventDefault();
  const changes = Object.fromEntries(new URLSearchParams(link.hash.slice(1)));
  choose(changes.function ? changes : { page: "", ...changes });
  if (!changes.function) scrollToSection();
});

const closeFunction = () => choose({ suite: "", unit: "", function: "" });
functionDialog.addEventListener("cancel", closeFunction);
functionDialog.addEventListener("mousedown", ({ offsetX, target }) => {
  const outside = offsetX < 0 || offsetX > functionDialog.offsetWidth;
  if (target === functionDialog && outside) closeFunction();
});
find("#close", HTMLButtonElement).addEventListener("click", closeFunction);
find("#renames", HTMLInputElement).addEventListener("input", render);
addEventListener("choice", render);
addEventListener("popstate", render);

const metricOptions = data.measures.map(({ name }) => make("option", {}, name));
find("select[name=metric]", HTMLSelectElement).append(...metricOptions);
render();
scrollToSection();
