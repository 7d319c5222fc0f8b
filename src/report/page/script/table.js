// The function table. It filters and sorts all rows, but puts only one page of them on screen.

import { changeOf, data, describe, placeOf, rowsOf, titleOf, valuesOf } from "./data.js";
import { find, formatNumber, make } from "./dom.js";
import { choose, linkTo } from "./state.js";

/**
 * @typedef {import("./data.js").Row} TableRow
 * @typedef {object} Column
 * @property {string} name
 * @property {string} heading
 * @property {(row: TableRow) => string | number | null} key
 * @property {(row: TableRow) => (Node | string)[]} [cell] Absent from a column of plain names.
 */

const PAGE_SIZE = 25;

/** The last selection, so that turning a page or opening a function does not sort again. */
let selection = { choices: "", rows: /** @type {TableRow[]} */ ([]) };

/** @param {TableRow} row */
const diffOf = (row) => row.differing?.[3] ?? null;

/**
 * @param {URLSearchParams} state
 * @param {number} metric
 * @returns {Column[]}
 */
function columnsFor(state, metric) {
  /** @type {(name: string, key: Column["key"], cell?: Column["cell"]) => Column} */
  const column = (name, key, cell) => ({ name, heading: name, key, cell });
  /** @param {TableRow} row */
  const effect = (row) => row.differing?.[1] ?? 0;
  const measures = data.measures.flatMap(({ name, heading, headline }, index) => {
    /** @type {Column} */
    const measured = {
      name,
      heading,
      key: (row) => valuesOf(row, index).delta,
      cell: (row) => describe(row, index),
    };
    return headline || index === metric || name === state.get("sort") ? [measured] : [];
  });
  return [
    column("function", (row) => titleOf(row.id)),
    ...(state.has("every") ? [column("policy", (row) => row.policy.name)] : []),
    column("target", (row) => placeOf(row.id)[2]),
    column("change", changeOf),
    column("effect", effect, (row) => [effect(row).toFixed(1)]),
    ...measures,
  ];
}

/**
 * @param {string} show
 * @param {number} metric
 * @returns {(row: TableRow) => boolean}
 */
function filterFor(show, metric) {
  /** @type {(test: (values: ReturnType<typeof valuesOf>) => boolean) => (row: TableRow) => boolean} */
  const byMetric = (test) => (row) => metric >= 0 && test(valuesOf(row, metric));
  const filters = new Map([
    ["", () => true],
    ["all", () => true],
    ["diff", (/** @type {TableRow} */ row) => diffOf(row) !== null],
    ["hurt", byMetric(({ harm }) => harm > 0)],
    ["helped", byMetric(({ harm }) => harm < 0)],
    ["started", byMetric(({ harm, before }) => harm !== 0 && before === 0)],
    ["stopped", byMetric(({ harm, after }) => harm !== 0 && after === 0)],
  ]);
  return filters.get(show) ?? ((row) => changeOf(row) === show);
}

/**
 * Whether a function is on the chosen target and has every word of the search.
 * @param {URLSearchParams} state
 */
function searchFor(state) {
  const target = state.get("target");
  const words = (state.get("q") ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  /** @param {number} id */
  return (id) => {
    if (target && placeOf(id)[2] !== target) return false;
    if (words.length === 0) return true;
    const text = `${data.symbols[id]} ${data.titles[id]} ${placeOf(id).join(" ")}`.toLowerCase();
    return words.every((word) => text.includes(word));
  };
}

/**
 * Unknown values come last, whichever the order.
 * @param {TableRow[]} rows
 * @param {Column} column
 * @param {boolean} ascending
 */
function sorted(rows, column, ascending) {
  const keyed = rows.map((row) => ({ row, key: column.key(row) }));
  keyed.sort(({ key: a }, { key: b }) => {
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    return a === b ? 0 : a < b === ascending ? -1 : 1;
  });
  return keyed.map(({ row }) => row);
}

/** @param {TableRow} row */
function nameCell(row) {
  const [suite, unit] = placeOf(row.id);
  const symbol = data.symbols[row.id];
  const href = linkTo({ policy: row.policy.name, suite, unit, function: symbol });
  const link = make("a", { href, title: symbol }, make("code", {}, titleOf(row.id)));
  const place = make("div", { className: "note", title: unit }, `${suite} · ${unit}`);
  return make("th", { scope: "row" }, link, place);
}

/**
 * @param {TableRow} row
 * @param {Column} column
 */
function cellOf(row, column) {
  if (column.name === "function") return nameCell(row);
  if (column.cell) return make("td", {}, ...column.cell(row));
  const cell = make("td", { className: "name" }, String(column.key(row)));
  if (column.name === "change" && diffOf(row) !== null) {
    cell.append(make("div", { className: "note" }, "with diff"));
  }
  return cell;
}

/**
 * @param {Column} column
 * @param {boolean | null} ascending Null unless the table is sorted by this column.
 */
function headingOf(column, ascending) {
  const order = (ascending === null ? !column.cell : !ascending) ? "up" : "";
  const onclick = () => choose({ at: "functions", sort: column.name, order, page: "" });
  const button = make("button", { type: "button", name: column.name, onclick }, column.heading);
  const ariaSort = ascending === null ? null : ascending ? "ascending" : "descending";
  const title = column.name === "effect" ? "How much worse, roughly in percent" : "";
  return make("th", { className: column.cell ? "" : "name", ariaSort, title }, button);
}

/**
 * @param {number} page
 * @param {number} total
 */
function showPager(page, total) {
  const end = Math.min(total, (page + 1) * PAGE_SIZE);
  const [first, last, all] = [page * PAGE_SIZE + 1, end, total].map(formatNumber);
  /** @type {(name: string, to: number, disabled: boolean) => HTMLElement} */
  const turn = (name, to, disabled) =>
    make("button", { name, disabled, onclick: () => choose({ page: String(to + 1) }) }, name);
  find("#pager", HTMLElement).replaceChildren(
    make("span", {}, total ? `${first} to ${last} of ${all}` : "No function matches."),
    turn("Previous", page - 1, page === 0),
    turn("Next", page + 1, end === total),
  );
}

/**
 * @param {URLSearchParams} state
 * @param {import("./data.js").Policy} policy
 * @param {number} metric
 */
export function showTable(state, policy, metric) {
  const columns = columnsFor(state, metric);
  const [sortedBy] = [state.get("sort"), "effect"].flatMap((name) =>
    columns.filter((column) => column.name === name),
  );
  const ascending = state.get("order") === "up";
  const show = state.get("show") ?? "";
  const policies = state.has("every") ? data.policies : [policy];
  const names = policies.map(({ name }) => name);
  const choices = [
    names,
    show,
    metric,
    sortedBy.name,
    ascending,
    state.get("q"),
    state.get("target"),
  ];
  if (selection.choices !== JSON.stringify(choices)) {
    const [shown, found] = [filterFor(show, metric), searchFor(state)];
    const withSame = show === "all" || show === "same" || policy.name === data.baseline;
    const rows = policies.flatMap((each) => rowsOf(each, withSame));
    const kept = rows.filter((row) => shown(row) && found(row.id));
    selection = { choices: JSON.stringify(choices), rows: sorted(kept, sortedBy, ascending) };
  }

  const lastPage = Math.ceil(selection.rows.length / PAGE_SIZE);
  const page = Math.max(0, Math.min(Math.floor(Number(state.get("page"))) || 1, lastPage) - 1);
  const headings = columns.map((each) => headingOf(each, each === sortedBy ? ascending : null));
  const rows = selection.rows
    .slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE)
    .map((row) => make("tr", {}, ...columns.map((column) => cellOf(row, column))));
  // Whoever pressed a button by keyboard should still be on it.
  const pressed = document.activeElement?.closest("#functions button")?.getAttribute("name");
  find("#table", HTMLTableElement).replaceChildren(
    make("thead", {}, make("tr", {}, ...headings)),
    make("tbody", {}, ...rows),
  );
  showPager(page, selection.rows.length);
  const again = pressed && document.querySelector(`#functions button[name="${pressed}"]`);
  if (again instanceof HTMLElement) again.focus({ preventScroll: true });
}
