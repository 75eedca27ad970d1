// Reads the data, and draws the page from the reader's view.

const report = JSON.parse($("#data").textContent);
const table = new CaseTable($("#cases"), $("#more"), report.columns);
const EVERY_OP = "(all)";
const KINDS = {
  "all but skipped": (c) => c.status !== "skipped",
  all: () => true,
  failed: (c) => c.status === "failed",
  fragile: (c) => c.is_fragile,
  "output differs": (c) => c.differs,
  skipped: (c) => c.status === "skipped",
  slower: (c) => c.change?.verdict === "slower",
  lost: (c) => c.place?.finish === "lost",
};

const troublesOf = Map.groupBy(
  report.troubles.flatMap(({ rows, why }, i) => rows.map((row) => ({ row, why, number: i + 1 }))),
  ({ row }) => row,
);
for (const [row, c] of report.cases.entries()) {
  c.row = row;
  c.pairs = c.params.map(([name, value]) => `${name}=${value}`);
  c.params = new Map(c.params);
  makeSearchable(c, report.columns, troublesOf.get(row) ?? []);
}

const standsForFunction = (c) => c.rank === null || c.rank === "best";
const showsEveryVariant = () => view.get("variants") === "all";

function seriesOf(c) {
  const name = c.rank === "best" && !showsEveryVariant() ? `${c.function} (best variant)` : c.contender;
  return name + (c.cache === "cold" ? " (cold)" : "");
}

// A variant in trouble is shown even where the best one stands for its function.
function selectedAmong(cases) {
  const op = $("#op").value;
  const isAsked = (c) => showsEveryVariant() || standsForFunction(c) || troublesOf.has(c.row) || KINDS.slower(c) || KINDS.skipped(c);
  return cases.filter((c) => (op === EVERY_OP || c.op === op) && KINDS[$("#show").value](c) && isAsked(c));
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

// Says why nothing is selected, and offers the way out.
function drawNothing(found) {
  const filter = $("#filter").value.trim();
  const message = found.length > 0 ? "The other controls hide every case that matches. " : `No case matches “${filter}”. `;
  const wayOut = found.length > 0 ? pickButton(`Show those ${found.length}`, { filter, show: "all", variants: "all" }) : pickButton("Clear the filter", {});
  $("#nothing").replaceChildren(message, wayOut);
}

function draw() {
  offer($("#op"), [EVERY_OP, ...distinct(report.cases.map((c) => c.op))]);
  offer($("#show"), Object.keys(KINDS));
  offer($("#variants"), ["best", "all"]);
  // Setting the same text again would move the caret.
  if ($("#filter").value !== (view.get("filter") ?? "")) $("#filter").value = view.get("filter") ?? "";
  for (const c of report.cases) c.series = seriesOf(c);

  const found = matching($("#filter").value, report.cases);
  const selected = selectedAmong(found);
  $("#matches").textContent = `${selected.length} of ${report.cases.length} cases`;
  $("#reset").hidden = view.size === 0;
  $("#nothing").hidden = selected.length > 0 || report.cases.length === 0;
  drawNothing(found);
  drawIntervals($("#changes"), selected, MEASURES.change);
  drawPlots(selected);
  drawTuning(selected);
  drawExplanations(selected);
  drawIntervals($("#speed-ups"), selected, MEASURES["speed-up"]);
  table.show(selected);
}

document.title = $("#title").textContent = `opbench ${report.target}`;
$("#machine").textContent = report.machine;
$("#counts").textContent = report.counts;
$("#changes h2").textContent = `Change in time against ${report.compared_with ?? "another run"}`;
$("#variants").parentElement.hidden = report.cases.every(standsForFunction);
for (const name of ["workload", "uncompared"]) {
  $(`#${name}`).textContent = report[name];
  $(`#${name}`).hidden = !report[name];
}
document.addEventListener("input", ({ target }) => {
  choose(target.id, target.value);
  keepingPlace(draw);
});
$("#reset").onclick = () => {
  keepingPlace(() => goTo({}));
  $("#filter").focus({ preventScroll: true });
};
drawTroubles();
drawRegressions();
drawWinners();
draw();
