// One function: its figures, its code side by side, and the pass that first changed it.

import { changeOf, data, describe, placeOf, titleOf, valuesOf } from "./data.js";
import { find, formatNumber, make } from "./dom.js";

/**
 * As diff.rs and data.rs write them.
 * @typedef {{ lines: string[], marks: [number, string][],
 *   blocks: [start: number, depth: number, frequency: number | null][] }} Side
 * @typedef {{ sides: Side[], runs: [match: boolean, before: number, after: number][] }} Alignment
 * @typedef {{ commands: string[], assembly: Alignment, cause: [string, Alignment] | null }} Code
 *
 * @typedef {{ text: string, mark?: string, depth: number, frequency: number | null,
 *   leads: boolean }} Line
 * @typedef {{ kind: "same" | "renamed" | "changed", lines: (Line | undefined)[] }} Pairing
 */

/** The lines kept in view on each side of a change. */
const CONTEXT = 3;

/** @type {Code[] | undefined} */
let codes;

/** @param {Side} side */
function linesOf(side) {
  const marks = new Map(side.marks);
  let block = 0;
  return side.lines.map((text, index) => {
    if (side.blocks[block + 1]?.[0] === index) block++;
    const [start, depth, frequency] = side.blocks[block] ?? [0, 0, null];
    return { text, mark: marks.get(index), depth, frequency, leads: start === index };
  });
}

/** @param {Alignment} alignment */
function pairUp({ sides, runs }) {
  const [before, after] = sides.map((side) => linesOf(side).reverse());
  /** @type {Pairing[]} */
  const pairings = [];
  for (const [match, removed, added] of runs) {
    for (let index = 0; index < Math.max(removed, added); index++) {
      const left = index < removed ? before.pop() : undefined;
      const right = index < added ? after.pop() : undefined;
      const kind = !match ? "changed" : left?.text === right?.text ? "same" : "renamed";
      pairings.push({ kind, lines: [left, right] });
    }
  }
  return pairings;
}

/**
 * @param {Pairing} pairing
 * @param {boolean} resumes Whether the line before is out of view, and with it the block's start.
 */
function rowOf({ kind, lines }, resumes) {
  const cells = lines.flatMap((line, side) => {
    if (!line) return [make("td", { className: "gutter" }), make("td")];
    const told = (line.leads || resumes) && line.frequency !== null;
    const heat = `${"│".repeat(line.depth)}${told ? ` ×${formatNumber(line.frequency)}` : ""}`;
    const title = `Loop depth ${line.depth}, runs per call ${formatNumber(line.frequency)}`;
    const others = lines[1 - side]?.text.split(/\b/) ?? [];
    const words = line.text.split(/\b/);
    const marked = words.map((word, at) => (word === others[at] ? word : make("mark", {}, word)));
    const className = `line ${kind === "changed" ? ["removed", "added"][side] : kind}`;
    const code = make("td", { className }, ...(kind === "renamed" ? marked : [line.text]));
    if (line.mark) code.append(make("span", { className: "mark" }, line.mark));
    return [make("td", { className: "gutter", title }, heat), code];
  });
  return make("tr", {}, ...cells);
}

/** A button that stands for lines until it is pressed. @param {Pairing[]} pairings */
function foldOf(pairings) {
  const renamed = pairings.filter(({ kind }) => kind === "renamed").length;
  const words = `⋯ ${pairings.length} lines${renamed ? `, ${renamed} with other registers` : ""} ⋯`;
  const onclick = () => fold.replaceWith(...pairings.map((pairing) => rowOf(pairing, false)));
  const button = make("button", { type: "button", onclick }, words);
  const fold = make("tr", { className: "fold" }, make("td", { colSpan: 4 }, button));
  return fold;
}

/**
 * @param {Alignment} alignment
 * @param {string} policy
 */
function sideBySide(alignment, policy) {
  const pairings = pairUp(alignment);
  const withRenames =
    find("#renames", HTMLInputElement).checked || pairings.every(({ kind }) => kind !== "changed");
  const wanted = pairings.map(({ kind }) => kind === "changed" || (withRenames && kind !== "same"));
  /** @param {number} at */
  const inView = (at) => wanted.slice(Math.max(0, at - CONTEXT), at + CONTEXT + 1).includes(true);
  const body = make("tbody");
  for (let start = 0, end = 0; start < pairings.length; start = end) {
    while (end < pairings.length && inView(end) === inView(start)) end++;
    const run = pairings.slice(start, end);
    if (!inView(start) && run.length > CONTEXT) body.append(foldOf(run));
    else for (const [at, pairing] of run.entries()) body.append(rowOf(pairing, at === 0));
  }
  const headings = [data.baseline, policy].flatMap((name) => [
    make("th", { className: "gutter" }, alignment.sides[0].blocks.length ? "loops ×runs" : ""),
    make("th", {}, name),
  ]);
  return make("table", { className: "diff" }, make("thead", {}, make("tr", {}, ...headings)), body);
}

/** @param {import("./data.js").Row} row */
function codeOf(row) {
  const number = row.differing?.[3] ?? null;
  if (number === null) {
    const how =
      "The report keeps the code of only the largest changes. To see where this one starts, " +
      "run spillbench explain on the report's folder with this policy and function.";
    return [make("p", {}, changeOf(row) === "same" ? "Its code did not change." : how)];
  }
  codes ??= /** @type {Code[]} */ (JSON.parse(find("#diff-data", HTMLScriptElement).text));
  const { commands, assembly, cause } = codes[number];
  /** @type {(title: string, ...body: Node[]) => HTMLElement} */
  const folded = (title, ...body) => make("details", {}, make("summary", {}, title), ...body);
  const shell = commands.map((command) => make("pre", { className: "command" }, command));
  const parts = [folded("Commands that repeat the two compiles", ...shell)];
  if (cause) {
    parts.push(folded(`First differs after ${cause[0]}`, sideBySide(cause[1], row.policy.name)));
  }
  return [...parts, sideBySide(assembly, row.policy.name)];
}

/**
 * Opens the function that the address names, or closes the one that is open.
 * @param {URLSearchParams} state
 * @param {import("./data.js").Policy} policy
 */
export function showFunction(state, policy) {
  const dialog = find("#function", HTMLDialogElement);
  const [suite, unit, symbol] = ["suite", "unit", "function"].map((key) => state.get(key));
  const id = data.symbols.findIndex(
    (each, id) =>
      each === symbol &&
      policy.changes[id] !== "." &&
      placeOf(id)[0] === suite &&
      placeOf(id)[1] === unit,
  );
  if (id < 0) return dialog.close();

  const row = { policy, id, differing: policy.differing.find(([each]) => each === id) };
  const values = data.measures.flatMap(({ heading }, index) => {
    const { before, after, delta } = valuesOf(row, index);
    const worthShowing = (before !== after && delta !== 0) || (!row.differing && before !== null);
    const title = make("div", { className: "note" }, heading);
    return worthShowing ? [make("div", {}, title, ...describe(row, index))] : [];
  });
  const facts = [changeOf(row), ...placeOf(id), ...(data.titles[id] ? [symbol] : [])];
  find("#function-name", HTMLElement).textContent = titleOf(id);
  find("#function-place", HTMLElement).textContent = facts.join(" · ");
  find("#function-body", HTMLElement).replaceChildren(
    make("div", { className: "values" }, ...values),
    ...codeOf(row),
  );
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}
