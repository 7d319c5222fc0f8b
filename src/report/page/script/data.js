// The functions, as data.rs writes them.

import { find, formatNumber, make } from "./dom.js";

/**
 * @typedef {(number | null)[]} Values
 * @typedef {{ name: string, heading: string, weighted: boolean, moreIsBetter: boolean,
 *   headline: boolean, before: Values }} Measure
 * @typedef {[id: number, effect: number, after: Values, diff: number | null]} Differing
 * @typedef {{ name: string, changes: string, differing: Differing[] }} Policy
 * @typedef {{ policy: Policy, id: number, differing?: Differing }} Row
 */

/**
 * @type {{ baseline: string, rounding: number, places: [string, string, string][],
 *   placeOf: number[], symbols: string[], titles: string[], measures: Measure[],
 *   policies: Policy[] }}
 */
export const data = JSON.parse(find("#function-data", HTMLScriptElement).text);

const CHANGES = ["same", "renamed", "reordered", "changed", "added", "removed"];

/**
 * @param {Policy} policy
 * @param {boolean} withSame
 * @returns {Row[]}
 */
export function rowsOf(policy, withSame) {
  /** @type {Row[]} */
  const rows = policy.differing.map((differing) => ({ policy, id: differing[0], differing }));
  if (withSame) {
    const listed = new Set(rows.map((row) => row.id));
    for (let id = 0; id < policy.changes.length; id++) {
      if (policy.changes[id] !== "." && !listed.has(id)) rows.push({ policy, id });
    }
  }
  return rows;
}

/** @param {Row} row */
export const changeOf = (row) => CHANGES[Number(row.policy.changes[row.id])];

/** @param {number} id */
export const titleOf = (id) => data.titles[id] || data.symbols[id];

/** Suite, unit and target. @param {number} id */
export const placeOf = (id) => data.places[data.placeOf[id]];

/**
 * A measure on both sides. `delta` is null if either is unknown, and `harm` is positive if worse.
 * @param {Row} row
 * @param {number} index
 */
export function valuesOf(row, index) {
  const measure = data.measures[index];
  const before = measure.before[row.id];
  const after = row.differing ? row.differing[2][index] : before;
  if (before === null || after === null) return { before, after, delta: null, harm: 0 };
  const moved = Math.abs(after - before) > data.rounding * before ? after - before : 0;
  const delta = measure.weighted && moved ? (100 * moved) / before : moved;
  return { before, after, delta, harm: measure.moreIsBetter ? -delta : delta };
}

/**
 * The change in a measure, and below it the two values.
 * @param {Row} row
 * @param {number} index
 */
export function describe(row, index) {
  const { before, after, delta, harm } = valuesOf(row, index);
  if (before === after || delta === 0) {
    return [make("div", { className: "slight" }, formatNumber(before))];
  }
  const both = make("div", { className: "note" }, [before, after].map(formatNumber).join(" → "));
  if (delta === null) return [both];
  const unit = data.measures[index].weighted ? "%" : "";
  const size = `${delta > 0 ? "+" : ""}${formatNumber(delta)}${unit}`;
  const className = harm > 0 ? "loss" : "gain";
  return [make("div", { className }, Number.isFinite(delta) ? size : "from 0"), both];
}
