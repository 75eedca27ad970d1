// Building elements, and the measures of a case.

const $ = (selector) => document.querySelector(selector);
const distinct = (values) => [...new Set(values)];
const naturalOrder = new Intl.Collator("en", { numeric: true }).compare;

// A child that is a string becomes a text node, never markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const element = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const shape = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const sharedPairs = (cases) => cases[0].pairs.filter((pair) => cases.every((c) => c.pairs.includes(pair)));
const lossText = (c) => (c.place?.finish === "lost" ? `${threeDigits(c.place.ratio)}× to ${c.place.leaders.join(" and ")}` : null);

const rounded = (value) => String(Number(value.toPrecision(3)));
const threeDigits = (value) => (value >= 99.95 ? value.toFixed(0) : value.toPrecision(3));
const signedPercent = (ratio) => `${ratio < 1 ? "" : "+"}${((ratio - 1) * 100).toFixed(1)}%`;

function inUnits(value, units, digits) {
  const power = Math.max(0, Math.min(units.length - 1, Math.floor(Math.log10(Math.abs(value) / 0.9995) / 3)));
  return digits(value / 1000 ** power) + units[power];
}
const duration = (ns, digits) => inUnits(ns, [" ns", " µs", " ms", " s"], digits);
const count = (value) => (Math.abs(value) < 1e5 ? String(Number(value.toPrecision(5))) : inUnits(value, ["", "k", "M", "G", "T"], rounded));

// `of` gives null for a case that lacks the measure. `digits` formats the bare number.
const MEASURES = {
  time: { of: (c) => c.time?.[0] ?? null, range: (c) => c.time.slice(1), text: duration },
  "GB/s": { of: (c) => c.gbps, text: (value, digits) => digits(value) },
  "GFLOP/s": { of: (c) => c.gflops, text: (value, digits) => digits(value) },
  "share of limit": { of: (c) => c.share, text: (value) => `${(value * 100).toFixed(0)}%` },
  "speed-up": {
    of: (c) => c.versus && 1 / c.versus.ratio,
    range: (c) => [1 / c.versus.high, 1 / c.versus.low],
    verdict: (c) => c.versus.verdict,
    words: (c) => c.versus.text,
    other: (c) => c.baseline,
    text: (value, digits) => `${digits(value)}×`,
  },
  scaling: {
    of: (c) => c.scaling?.speed_up ?? null,
    range: (c) => c.scaling.interval ?? [c.scaling.speed_up, c.scaling.speed_up],
    text: (value, digits) => `${digits(value)}×`,
  },
  efficiency: { of: (c) => c.scaling?.efficiency ?? null, text: (value) => `${(value * 100).toFixed(0)}%` },
  change: {
    of: (c) => c.change && c.change.ratio,
    range: (c) => [c.change.low, c.change.high],
    verdict: (c) => c.change.verdict,
    words: (c) => c.change.text,
    text: signedPercent,
  },
};

// A speed-up or a change, with its interval and its verdict.
function comparison(measure, c) {
  const [value, low, high] = [measure.of(c), ...measure.range(c)].map((v) => measure.text(v, threeDigits));
  const verdict = (text) => element("span", { class: measure.verdict(c) }, text);
  const interval = element("span", { class: "faint" }, ` [${low}, ${high}] `);
  return element("span", {}, verdict(value), interval, verdict(measure.words(c)));
}
