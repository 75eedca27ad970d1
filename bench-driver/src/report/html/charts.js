// Charts, as SVG.

const COLORS = ["#2f7ed8", "#e8801a", "#1f9e77", "#cc5aa5", "#8468d6", "#b39a00", "#2fb0c9", "#8a8f98"];
const DASHES = ["none", "6 3", "1.5 3", "10 3 2 3"];
const PLOT = { width: 440, height: 300, left: 56, right: 420, top: 12, bottom: 256 };
const MOST_INTERVALS = 24;

const dashSample = (dash) => shape("svg", {}, shape("path", { class: "mark", d: "M0,5H28", "stroke-dasharray": dash }));

function axes(xScale, yScale, x, y, xTitle) {
  const parts = [];
  const isSlanted = xScale.kind === "names" && xScale.ticks.some(([, label]) => label.length * xScale.ticks.length > 54);
  for (const [value, label] of yScale.ticks) {
    parts.push(shape("path", { class: "rule", d: `M${PLOT.left - 4},${y(value)}H${PLOT.right + 8}` }));
    parts.push(shape("text", { x: PLOT.left - 8, y: y(value) + 4, "text-anchor": "end" }, label));
  }
  for (const [value, label] of xScale.ticks) {
    const transform = `translate(${x(value)},${PLOT.bottom + 18}) rotate(${isSlanted ? -35 : 0})`;
    parts.push(shape("path", { class: "rule", d: `M${x(value)},${PLOT.top}V${PLOT.bottom + 4}` }));
    parts.push(shape("text", { transform, "text-anchor": isSlanted ? "end" : "middle" }, label));
  }
  const height = PLOT.height + (isSlanted ? 56 : 0);
  const title = xTitle + (xScale.kind === "log" ? " (log scale)" : "");
  parts.push(shape("text", { x: (PLOT.left + PLOT.right) / 2, y: height - 6, "text-anchor": "middle" }, title));
  return shape("svg", { viewBox: `0 0 ${PLOT.width} ${height}`, role: "img", "aria-label": title }, ...parts);
}

// A point for each case. With `lines`, points of one colour and key are joined, and show their intervals.
function plot(cases, { xTitle, xOf, measure, colorOf, lines }) {
  cases = cases.filter((c) => xOf(c) != null && Number.isFinite(measure?.of(c)));
  if (cases.length === 0) return element("p", { class: "faint" }, "Nothing to plot.");
  const fromZero = measure !== MEASURES.change;
  const xScale = parameterScale(cases.map(xOf));
  const yScale = numberScale(cases.map(measure.of), (value) => measure.text(value, rounded), { fromZero });
  const x = (value) => Math.round(PLOT.left + 8 + xScale.at(value) * (PLOT.right - PLOT.left - 8));
  const y = (value) => Math.round(PLOT.bottom - Math.max(0, Math.min(1.03, yScale.at(value) || 0)) * (PLOT.bottom - PLOT.top));
  const chart = axes(xScale, yScale, x, y, xTitle);
  const points = cases.map((c) => ({ c, cx: x(xOf(c)), cy: y(measure.of(c)), color: colorOf(c) }));

  for (const [color, own] of lines ? Map.groupBy(points, (point) => point.color) : []) {
    const joined = [...Map.groupBy(own, ({ c }) => lines.keyOf(c))].filter(([, line]) => line.length > 1);
    for (const [key, line] of joined) {
      const d = `M${line.sort((a, b) => a.cx - b.cx).map((p) => `${p.cx},${p.cy}`).join("L")}`;
      const look = { color, opacity: joined.length > 8 ? 0.3 : 1, "stroke-dasharray": lines.dashes.get(key) ?? "none" };
      chart.append(shape("path", { class: "mark", d, ...look }));
    }
    const bars = measure.range ? own.map(({ c, cx }) => `M${cx},${measure.range(c).map(y).join("V")}`) : [];
    chart.append(shape("path", { class: "mark", color, d: distinct(bars).join("") }));
  }
  // Of points that would cover each other, one is drawn.
  const r = points.length > 300 ? 2.4 : 3.5;
  const cell = points.length > 2000 ? 5 : 1;
  const spots = Map.groupBy(points, (p) => `${Math.round(p.cx / cell)} ${Math.round(p.cy / cell)} ${p.color}`);
  for (const [{ c, cx, cy, color }, ...covered] of spots.values()) {
    const circle = chart.appendChild(shape("circle", { cx, cy, r, color }));
    // Made on demand, which halves the elements of a large chart.
    circle.onmouseenter = () => {
      const more = covered.length > 0 ? `\nand ${covered.length} more here` : "";
      circle.replaceChildren(shape("title", {}, `${c.id}\n${measure.text(measure.of(c), threeDigits)}${more}`));
    };
  }
  return chart;
}

// A row for each case's speed-up or change, highest first. Of too many, both extremes are shown.
function intervals(cases, measure) {
  const rows = cases.toSorted((a, b) => measure.of(b) - measure.of(a));
  const leftOut = rows.splice(MOST_INTERVALS / 2, rows.length - MOST_INTERVALS).length;
  const ends = rows.flatMap(measure.range).filter((end) => end > 0 && end < Infinity);
  const scale = numberScale([0.99, 1.01, ...ends], (value) => measure.text(value, rounded));
  const x = (value) => `${Math.max(0, Math.min(1, scale.at(value) || 0)) * 100}%`;
  const upright = (value, kind) => shape("line", { class: kind, x1: x(value), x2: x(value), y1: 0, y2: 21 });

  const lines = rows.map((c) => {
    const [x1, x2] = measure.range(c).map(x);
    const bar = shape("line", { class: "mark", x1, x2, y1: 10, y2: 10 });
    const point = shape("circle", { cx: x(measure.of(c)), cy: 10, r: 3.5 });
    const grid = [...scale.ticks.map(([tick]) => upright(tick, "rule")), upright(1, "parity")];
    const picture = shape("svg", { class: measure.verdict(c) }, ...grid, bar, point);
    return element("div", {}, element("span", { title: c.id }, c.id), picture, comparison(measure, c));
  });
  if (leftOut > 0) {
    lines.splice(MOST_INTERVALS / 2, 0, element("p", { class: "faint" }, `… ${leftOut} more in between; see the table`));
  }
  const labels = scale.ticks.map(([tick, label]) => shape("text", { x: x(tick), y: 14, "text-anchor": "middle" }, label));
  return [...lines, element("div", {}, element("span"), shape("svg", {}, ...labels))];
}
