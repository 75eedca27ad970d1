// A chart of points and lines, as SVG.

const COLORS = ["#2f7ed8", "#e8801a", "#1f9e77", "#cc5aa5", "#8468d6", "#b39a00", "#2fb0c9", "#8a8f98"];
const DASHES = ["none", "6 3", "1.5 3", "10 3 2 3"];
const PLOT = { width: 440, height: 300, left: 56, right: 420, top: 12, bottom: 256 };

// Beyond the palette, hues are a golden angle apart, so no colour comes twice.
const nthColor = (n) => COLORS[n] ?? `oklch(${[0.72, 0.5, 0.62][n % 3]} 0.16 ${((n * 137.508) % 360).toFixed(1)})`;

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

// What the dashes of one chart mean. Each chart has its own, as they stand for other parameters in each.
function dashKey(lines, drawn) {
  const keys = distinct(drawn);
  if (lines.dashes.size > 0) return keys.map((key) => element("span", { class: "faint key" }, dashSample(lines.dashes.get(key)), key));
  return keys.length > 1 ? [element("span", { class: "faint key" }, `A line for each of ${keys.length} configs. Point at one to name it.`)] : [];
}

// A point for each case. With `lines`, points of one series and key are joined, and show their intervals.
function plot(cases, { xTitle, xOf, measure, colorOf, lines }) {
  cases = cases.filter((c) => xOf(c) != null && Number.isFinite(measure?.of(c)));
  if (cases.length === 0) return [element("p", { class: "faint" }, "Nothing to plot.")];
  const fromZero = measure !== MEASURES.change;
  const xScale = parameterScale(cases.map(xOf));
  const yScale = numberScale(cases.map(measure.of), (value) => measure.text(value, rounded), { fromZero });
  const x = (value) => Math.round(PLOT.left + 8 + xScale.at(value) * (PLOT.right - PLOT.left - 8));
  const y = (value) => Math.round(PLOT.bottom - Math.max(0, Math.min(1.03, yScale.at(value) || 0)) * (PLOT.bottom - PLOT.top));
  const chart = axes(xScale, yScale, x, y, xTitle);
  const points = cases.map((c) => ({ c, cx: x(xOf(c)), cy: y(measure.of(c)), color: colorOf(c) }));

  const drawnKeys = [];
  for (const [series, own] of lines ? Map.groupBy(points, ({ c }) => c.series) : []) {
    const { color } = own[0];
    const joined = [...Map.groupBy(own, ({ c }) => lines.keyOf(c))].filter(([, line]) => line.length > 1);
    for (const [key, line] of joined) {
      const d = `M${line.sort((a, b) => a.cx - b.cx).map((p) => `${p.cx},${p.cy}`).join("L")}`;
      const look = { color, opacity: joined.length > 8 ? 0.3 : 1, "stroke-dasharray": lines.dashes.get(key) ?? "none" };
      chart.append(shape("path", { class: "mark line", d, ...look }, shape("title", {}, `${series} ${key}`.trim())));
      drawnKeys.push(key);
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
  return [chart, ...(lines ? dashKey(lines, drawnKeys) : [])];
}
