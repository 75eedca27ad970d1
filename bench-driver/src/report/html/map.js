// Who wins where, over two parameters.

const MOST_MAP_VALUES = 40;

const valuesOf = (cases, name) =>
  distinct(cases.map((c) => c.params.get(name) ?? "")).sort((a, b) => a - b || naturalOrder(a, b));

// The parameters that can span a map, those with the most values first.
function mapAxes(cases) {
  const counts = distinct(cases.flatMap((c) => [...c.params.keys()])).map((name) => [name, valuesOf(cases, name).length]);
  return counts.filter(([, count]) => count > 1 && count <= MOST_MAP_VALUES).sort((a, b) => b[1] - a[1]).map(([name]) => name);
}

const winnerOf = (c) => (c.place.finish === "won" ? c.function : `${[c.function, ...c.place.leaders].sort().join(" and ")} level`);
const leadText = ([c]) => winnerOf(c) + (c.place.finish === "won" ? ` ${threeDigits(1 / c.place.ratio)}×` : "");
const countsText = (leaders) =>
  [...Map.groupBy(leaders, winnerOf)].map(([name, won]) => `${name} in ${won.length} of ${leaders.length}`).join(", ");

function mapCell(leaders, pairs, textOf, colorOf) {
  if (!leaders) return element("td");
  const [first] = leaders;
  const text = textOf(leaders);
  const filter = [view.get("filter"), ...pairs.filter((pair) => first.pairs.includes(pair)).map(asTerm)].filter(Boolean).join(" ");
  const button = pickButton(text, { ...Object.fromEntries(view), op: first.op, filter }, `${pairs.join(" ")}: ${text}`);
  const isUndisputed = leaders.every((c) => c.place.finish === "won" && c.series === first.series);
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
  // Where other parameters vary too, a cell stands for several configs. Then every cell counts, so that no count passes for a ratio.
  const counts = [...cells.values()].some((it) => it.length > 1);
  $("#map-key").textContent = counts ? "Each cell counts its configs by their winner." : "Each cell has the winner, and its lead over the second.";
  const cell = (across, down) =>
    mapCell(cells.get(JSON.stringify([across, down])), [`${x}=${across}`, `${y}=${down}`], counts ? countsText : leadText, colorOf);
  $("#map table").replaceChildren(
    element("tr", {}, element("td"), ...columns.map((across) => element("th", { scope: "col" }, `${x}=${across}`))),
    ...valuesOf(leaders, y).map((down) =>
      element("tr", {}, element("th", { scope: "row" }, `${y}=${down}`), ...columns.map((across) => cell(across, down))),
    ),
  );
}
