// Speed-ups and changes, as a row with an interval for each case.

const MOST_INTERVALS = 24;

// The parameters in which the cases of one op differ come first, and the rest are faint.
function intervalLabel(c, other, shared) {
  const pairs = (isShared) => c.pairs.filter((pair) => shared.includes(pair) === isShared).join(" ");
  const who = `${c.op}: ${c.contender}${other ? ` over ${other}` : ""}`;
  return element("span", {}, `${who} `, element("strong", {}, pairs(false)), " ", element("span", { class: "faint" }, pairs(true)));
}

// Highest first. Of too many, both extremes are shown.
function intervals(cases, measure) {
  const shared = new Map([...Map.groupBy(cases, (c) => c.op)].map(([op, own]) => [op, sharedPairs(own)]));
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
    return element("div", {}, intervalLabel(c, measure.other?.(c), shared.get(c.op)), picture, comparison(measure, c));
  });
  if (leftOut > 0) {
    lines.splice(MOST_INTERVALS / 2, 0, element("p", { class: "faint" }, `… ${leftOut} more in between; see the table`));
  }
  const labels = scale.ticks.map(([tick, label]) => shape("text", { x: x(tick), y: 14, "text-anchor": "middle" }, label));
  return [...lines, element("div", {}, element("span"), shape("svg", {}, ...labels))];
}
