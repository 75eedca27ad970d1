// The roofline: what each case computes against what it moves, beneath the roofs of the machine.

const intensityOf = (c) => c.gflops / c.gbps;
const hasRoofline = (c) => c.roof?.gflops > 0 && c.gflops > 0 && c.gbps > 0;

function logScale([low, high]) {
  const at = (value) => Math.log(value / low) / Math.log(high / low);
  return { at, ticks: decadeTicks(low, high).map((tick) => [tick, rounded(tick)]), kind: "log" };
}

// One for each level, type and number of threads among the cases. Of their readings, the highest counts.
function roofsOf(cases) {
  const where = (threads) => (threads === 0 ? "GPU" : `${threads} ${threads === 1 ? "thread" : "threads"}`);
  const name = ({ level, dtype, threads }) => `${level}, ${dtype}, ${where(threads)}`;
  const highest = (roofs, field) => extent(roofs.map((roof) => roof[field]))[1];
  const groups = Map.groupBy(cases.map((c) => c.roof), name);
  return [...groups].map(([name, roofs]) => ({ name, gbps: highest(roofs, "gbps"), gflops: highest(roofs, "gflops") }));
}

function roofline(cases, colorOf) {
  const roofs = roofsOf(cases);
  const ridge = (roof) => roof.gflops / roof.gbps;
  const [left, right] = extent([...cases.map(intensityOf), ...roofs.map(ridge)]).map((end, i) => end * [0.5, 4][i]);
  const heights = [...cases.map((c) => c.gflops), ...roofs.flatMap((roof) => [roof.gflops, roof.gbps * left])];
  const [xScale, yScale] = [logScale([left, right]), logScale(extent(heights).map((end, i) => end * [0.7, 1.5][i]))];
  const x = (value) => Math.round(PLOT.left + xScale.at(value) * (PLOT.right - PLOT.left));
  const y = (value) => Math.round(PLOT.bottom - yScale.at(value) * (PLOT.bottom - PLOT.top));
  const chart = axes(xScale, yScale, x, y, "operations for each byte");

  const legend = roofs.map((roof, i) => {
    const dash = DASHES[i % DASHES.length];
    const d = `M${x(left)},${y(roof.gbps * left)}L${x(ridge(roof))},${y(roof.gflops)}H${x(right)}`;
    chart.append(shape("path", { class: "mark roof", d, "stroke-dasharray": dash, opacity: i < DASHES.length ? 1 : 0.5 }));
    const rates = `${threeDigits(roof.gbps)} GB/s, ${threeDigits(roof.gflops)} GFLOP/s`;
    return element("div", { class: "faint key" }, dashSample(dash), `${roof.name}: ${rates}`);
  });
  for (const c of cases) {
    const tip = shape("title", {}, `${c.id}\n${(c.roof.share * 100).toFixed(0)}% of the ${c.roof.name} roof`);
    chart.append(shape("circle", { cx: x(intensityOf(c)), cy: y(c.gflops), r: 3.5, color: colorOf(c) }, tip));
  }
  return [chart, ...legend];
}
