// Reads the data, and redraws the page from the state of its controls.

const report = JSON.parse($("#data").textContent);
const table = new CaseTable($("#cases"), $("#more"), report.columns);
const EVERY_OP = "(all)";
const KINDS = {
  "all but skipped": (c) => c.status !== "skipped",
  all: () => true,
  failed: (c) => c.status === "failed",
  fragile: (c) => Boolean(c.fragile),
  "output differs": (c) => c.differs,
  skipped: (c) => c.status === "skipped",
  slower: (c) => c.change?.verdict === "slower",
  lost: (c) => c.place?.finish === "lost",
  "best variants": (c) => c.rank === "best",
};

for (const [row, c] of report.cases.entries()) {
  c.row = row;
  const pairs = c.params.map(([name, value]) => `${name}=${value}`);
  c.params = new Map(c.params);
  c.pairs = pairs;
  c.series = c.contender + (c.cache === "cold" ? " (cold)" : "");
  c.labels = [...pairs, ...c.tags.map((tag) => `tag:${tag}`)];
  const words = report.columns.filter((column) => !column.is_numeric).flatMap(({ cells }) => cells[row].filter(([, tone]) => tone !== "faint").map(([text]) => text));
  c.text = [c.id, c.status, ...words, c.reason, ...c.notes].join(" ").toLowerCase();
}

// `n=16` and `tag:short` match whole labels, so that `n=16` leaves out `n=160`.
function matcher(term) {
  if (term.length > 1 && term.startsWith("-")) {
    const excluded = matcher(term.slice(1));
    return (c) => !excluded(c);
  }
  if (/^(\w+=|tag:)./.test(term)) return (c) => c.labels.includes(term);
  return (c) => c.text.includes(term.toLowerCase());
}

function selectedCases() {
  const tests = $("#filter").value.split(/\s+/).filter(Boolean).map(matcher);
  const op = $("#op").value;
  tests.push(KINDS[$("#show").value], (c) => op === EVERY_OP || c.op === op);
  return report.cases.filter((c) => tests.every((test) => test(c)));
}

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

// A line joins one contender's cases that differ in `parameter` alone. A few lines get a dash each.
function linesAlong(parameter, cases) {
  const shared = cases[0].pairs.filter((pair) => cases.every((c) => c.pairs.includes(pair)));
  const rest = (c) => otherParameters(c, parameter).filter((pair) => !shared.includes(pair));
  const lineKeys = new Map(cases.map((c) => [c, rest(c).join(" ")]));
  const keys = distinct(lineKeys.values());
  const areFew = keys.length > 1 && keys.length <= DASHES.length && cases.some((c) => c.params.has(parameter));
  return { keyOf: (c) => lineKeys.get(c), dashes: new Map(areFew ? keys.map((key, i) => [key, DASHES[i]]) : []) };
}

function drawPlots(selected) {
  const timed = selected.filter((c) => c.time);
  offer($("#chart-op"), distinct(timed.map((c) => c.op)));
  const op = $("#chart-op").value;
  const cases = timed.filter((c) => c.op === op);
  $("#plots").hidden = cases.length === 0;
  if (cases.length === 0) return;

  // Colours come from all the op's cases, so that filtering does not change them.
  const series = distinct(report.cases.filter((c) => c.op === op && c.time).map((c) => c.series));
  const color = (name) => COLORS[series.indexOf(name) % COLORS.length];
  const colorOf = (c) => color(c.series);

  const available = (names) => names.filter((name) => cases.some((c) => MEASURES[name].of(c) !== null));
  const xChoices = axesOf(cases);
  offer($("#parameter"), [...xChoices.keys()]);
  offer($("#rate"), available(["GB/s", "GFLOP/s"]));
  offer($("#scatter-x"), [...xChoices.keys()]);
  offer($("#scatter-y"), available(["speed-up", "time", "GB/s", "GFLOP/s", "share of limit", "change"]));

  const draw = (place, xTitle, measure, lines) => {
    const xOf = xChoices.get(xTitle) ?? (() => null);
    $(place).replaceChildren(plot(cases, { xTitle, xOf, measure: MEASURES[measure], colorOf, lines }));
  };
  const parameter = $("#parameter").value;
  const lines = linesAlong(parameter, cases);
  $("#legend").replaceChildren(
    ...distinct(cases.map((c) => c.series)).map((name) => element("span", {}, element("i", { class: "dot", style: `background:${color(name)}` }), name)),
    ...[...lines.dashes].map(([key, dash]) => element("span", { class: "faint" }, dashSample(dash), key)),
  );
  draw("#time-chart", parameter, "time", lines);
  draw("#rate-chart", parameter, $("#rate").value, lines);
  draw("#scatter-chart", $("#scatter-x").value, $("#scatter-y").value);
  offer($("#scaling-y"), available(["scaling", "efficiency"]));
  $("#scaling").hidden = !$("#scaling-y").value;
  draw("#scaling-chart", "threads", $("#scaling-y").value, linesAlong("threads", cases));
  // The variants of a tuned function share a colour here.
  drawMap(cases, (winner) => colorOf(report.cases.find((c) => c.op === op && c.time && c.function === winner.function)));
  const bounded = cases.filter(hasRoofline);
  $("#roofline").hidden = bounded.length === 0;
  $("#roofline-chart").replaceChildren(...(bounded.length > 0 ? roofline(bounded, colorOf) : []));
}

function drawIntervals(section, selected, measure) {
  const cases = selected.filter((c) => measure.of(c) !== null);
  section.hidden = cases.length === 0;
  section.lastElementChild.replaceChildren(...intervals(cases, measure));
}

function drawTuning(selected) {
  const ops = new Set(selected.map((c) => c.op));
  const shown = report.tuning.filter(([op]) => ops.has(op));
  $("#tuning").hidden = shown.length === 0;
  $("#tuning div").replaceChildren(...shown.flatMap(([op, lines]) => [element("h3", {}, op), element("pre", {}, lines)]));
}

function draw() {
  const selected = selectedCases();
  $("#matches").textContent = `${selected.length} of ${report.cases.length} cases`;
  drawIntervals($("#changes"), selected, MEASURES.change);
  drawPlots(selected);
  drawTuning(selected);
  drawExplanations(selected);
  drawIntervals($("#speed-ups"), selected, MEASURES["speed-up"]);
  $("#picked").hidden = true;
  table.show(selected);
}

// Narrows the table to the cases behind a count or a cell, whatever the controls say.
function pick(label, test) {
  $("#picked").hidden = false;
  $("#picked").textContent = `${label} ✕`;
  table.show(report.cases.filter(test));
  $("#cases").parentElement.focus({ preventScroll: true });
  $("#picked").scrollIntoView({ block: "center" });
}

document.title = $("#title").textContent = `opbench ${report.target}`;
$("#machine").textContent = report.machine;
$("#counts").textContent = report.counts;
$("#changes h2").textContent = `Change in time against ${report.compared_with ?? "another run"}`;
offer($("#op"), [EVERY_OP, ...distinct(report.cases.map((c) => c.op))]);
offer($("#show"), Object.keys(KINDS));
document.addEventListener("input", ({ target }) => (target.dataset.chosen = target.value), { capture: true });
$("nav").addEventListener("input", draw);
$("#plots").addEventListener("input", () => drawPlots(selectedCases()));
$("#picked").onclick = () => {
  draw();
  $("#cases").parentElement.focus({ preventScroll: true });
};
$("#workload").textContent = report.workload;
$("#workload").hidden = !report.workload;
$("#uncompared").textContent = report.uncompared;
$("#uncompared").hidden = !report.uncompared;
drawTroubles();
drawRegressions();
drawWinners();
draw();
