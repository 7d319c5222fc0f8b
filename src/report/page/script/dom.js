// Finding and making elements. Strings become text nodes, never markup.

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 */
export function find(selector, type) {
  const found = document.querySelector(selector);
  if (!(found instanceof type)) throw new Error(`the page has no ${selector}`);
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const wholeFormat = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const smallFormat = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/** @param {number | null} value */
export function formatNumber(value) {
  if (value === null) return "n/a";
  if (Math.abs(value) >= 1e9) return value.toExponential(2).replace("e+", "e");
  return (Math.abs(value) < 100 ? smallFormat : wholeFormat).format(value);
}
