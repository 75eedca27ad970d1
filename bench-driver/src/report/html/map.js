// Who wins where, over two parameters.

const MOST_MAP_VALUES = 40;

const valuesOf = (cases, name) =>
  distinct(cases.map((c) => c.params.get(name) ?? "")).sort((a, b) => a - b || naturalOrder(a, b));

// The parameters that can span a map, those with the most values first.
function mapAxes(cases) {
  const counts = distinct(cases.flatMap((c) => [...c.params.keys()])).map((name) => [name, valuesOf(cases, name).length]);
  return counts.filter(([, count]) => count > 1 && count <= MOST_MAP_VALUES).sort((a, b) => b[1] - a[1]).map(([name]) => name);
}

// Where other parameters vary too, a cell stands for several configs, and counts their winners.
function mapCell(leaders, label, colorOf) {
  if (!leaders) return element("td");
  const byWinner = Map.groupBy(leaders, (c) => (c.place.finish === "won" ? c.function : null));
  const counts = [...byWinner].map(([name, won]) => `${name ?? "level"}: ${won.length}`).join(", ");
  const [first] = leaders;
  const alone = first.place.finish === "won" ? `${first.function} ${threeDigits(1 / first.place.ratio)}×` : "level";
  const text = leaders.length > 1 ? counts : alone;
  const configs = new Set(leaders.map(configOf));
  const button = pickButton(text, `${label}: ${text}`, (c) => configs.has(configOf(c)));
  const isUndisputed = byWinner.size === 1 && !byWinner.has(null);
  return element("td", isUndisputed ? { style: `--winner:${colorOf(first)}` } : {}, button);
}

const configOf = (c) => `${c.op} ${[...c.pairs].sort()}`;

function drawMap(cases, colorOf) {
  // The winner of a config stays on the map if a filter hides its row.
  const shown = new Set(cases.map(configOf));
  const leaders = report.cases.filter((c) => c.place?.is_fastest && shown.has(configOf(c)));
  const names = mapAxes(leaders);
  $("#map").hidden = names.length < 2;
  if (names.length < 2) return;
  offer($("#map-x"), names);
  const x = $("#map-x").value;
  offer($("#map-y"), names.filter((name) => name !== x));
  const y = $("#map-y").value;
  const cells = Map.groupBy(leaders, (c) => JSON.stringify([c.params.get(x) ?? "", c.params.get(y) ?? ""]));
  const columns = valuesOf(leaders, x);
  const cell = (across, down) => mapCell(cells.get(JSON.stringify([across, down])), `${x}=${across} ${y}=${down}`, colorOf);
  $("#map table").replaceChildren(
    element("tr", {}, element("td"), ...columns.map((across) => element("th", { scope: "col" }, `${x}=${across}`))),
    ...valuesOf(leaders, y).map((down) =>
      element("tr", {}, element("th", { scope: "row" }, `${y}=${down}`), ...columns.map((across) => cell(across, down))),
    ),
  );
}
