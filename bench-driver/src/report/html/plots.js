// The charts of one op, and what their colours and lines stand for.

// What can go on an x axis, by name, the most telling first: numbers that were swept while the rest
// stood still, then sizes (which suit fuzzed cases), then other parameters.
function axesOf(cases) {
  const sizes = [["bytes moved", (c) => c.bytes], ["stored entries", (c) => c.nnz]];
  const names = distinct(cases.flatMap((c) => [...c.params.keys()]));
  const some = cases.slice(0, 500);
  const ranked = [...sizes, ...names.map((name) => [name, (c) => c.params.get(name)])].flatMap(([name, of]) => {
    const values = distinct(cases.map(of)).filter((value) => value != null);
    const lines = distinct(some.map((c) => `${c.series} ${otherParameters(c, name)}`)).length;
    const isSwept = lines <= some.length / 2 && values.every((value) => Number.isFinite(Number(value)));
    const rank = values.length < 2 ? 0 : isSwept ? 2 + some.length / lines : names.includes(name) ? 1 : 2;
    return values.length > 0 ? [{ name, of, rank }] : [];
  });
  return new Map(ranked.sort((a, b) => b.rank - a.rank).map(({ name, of }) => [name, of]));
}

const otherParameters = (c, but) => c.pairs.filter((pair) => !pair.startsWith(`${but}=`)).sort();

// A line joins one series' cases that differ in `parameter` alone. A few lines get a dash each.
function linesAlong(parameter, cases) {
  const shared = sharedPairs(cases);
  const rest = (c) => otherParameters(c, parameter).filter((pair) => !shared.includes(pair));
  const lineKeys = new Map(cases.map((c) => [c, rest(c).join(" ")]));
  const keys = distinct(lineKeys.values());
  const areFew = keys.length > 1 && keys.length <= DASHES.length;
  return { keyOf: (c) => lineKeys.get(c), dashes: new Map(areFew ? keys.map((key, i) => [key, DASHES[i]]) : []) };
}

// Colours come from all the op's cases, so that filtering does not change them. Functions get the clearest.
function colorsOf(op) {
  const timed = report.cases.filter((c) => c.op === op && c.time);
  const series = distinct([...timed.filter(standsForFunction), ...timed].map((c) => c.series));
  return new Map(series.map((name, i) => [name, nthColor(i)]));
}

function drawPlots(selected) {
  const timed = selected.filter((c) => c.time);
  offer($("#chart-op"), distinct(timed.map((c) => c.op)));
  const op = $("#chart-op").value;
  const cases = timed.filter((c) => c.op === op);
  $("#plots").hidden = cases.length === 0;
  if (cases.length === 0) return;

  const colors = colorsOf(op);
  const colorOf = (c) => colors.get(c.series);
  const dot = (name) => element("i", { class: "dot", style: `background:${colors.get(name)}` });
  $("#legend").replaceChildren(...distinct(cases.map((c) => c.series)).map((name) => element("span", {}, dot(name), name)));

  const available = (names) => names.filter((name) => cases.some((c) => MEASURES[name].of(c) !== null));
  const xChoices = axesOf(cases);
  offer($("#parameter"), [...xChoices.keys()]);
  offer($("#rate"), available(["GB/s", "GFLOP/s"]));
  offer($("#scatter-x"), [...xChoices.keys()]);
  offer($("#scatter-y"), available(["speed-up", "time", "GB/s", "GFLOP/s", "share of limit", "change"]));
  offer($("#scaling-y"), available(["scaling", "efficiency"]));

  const drawChart = (place, xTitle, measure, lines) => {
    const xOf = xChoices.get(xTitle) ?? (() => null);
    $(place).replaceChildren(...plot(cases, { xTitle, xOf, measure: MEASURES[measure], colorOf, lines }));
  };
  const parameter = $("#parameter").value;
  const lines = linesAlong(parameter, cases);
  drawChart("#time-chart", parameter, "time", lines);
  drawChart("#rate-chart", parameter, $("#rate").value, lines);
  drawChart("#scatter-chart", $("#scatter-x").value, $("#scatter-y").value);
  $("#scaling").hidden = !$("#scaling-y").value;
  drawChart("#scaling-chart", "threads", $("#scaling-y").value, linesAlong("threads", cases));
  drawMap(cases, colorOf);
  const bounded = cases.filter(hasRoofline);
  $("#roofline").hidden = bounded.length === 0;
  $("#roofline-chart").replaceChildren(...(bounded.length > 0 ? roofline(bounded, colorOf) : []));
}
