// The sortable table. It draws a page of rows at a time, so that a large sweep opens at once.

const PAGE_ROWS = 200;

function measureColumn(title, measure = MEASURES[title]) {
  if (measure.verdict) return { title, key: measure.of, cell: (c) => comparison(measure, c) };
  return { title, key: measure.of, cell: (c) => measure.text(measure.of(c), threeDigits), class: "number" };
}

const spreadOf = (c) => (c.time?.[0] > 0 ? (50 * (c.time[2] - c.time[1])) / c.time[0] : null);

function outcomeOf(c) {
  if (c.check === "failed") return "WRONG";
  if (c.fragile) return `FRAGILE ${c.fragile}`;
  return { failed: "ERROR", skipped: "skipped", ok: c.check === "passed" ? "ok" : null }[c.status];
}

// A number that is not finite comes as null.
function errorColumn(title, field) {
  const key = (c) => (c.error ? (c.error[field] ?? Number.MAX_VALUE) : null);
  return { title, key, cell: (c) => c.error[field]?.toExponential(1) ?? "inf", class: "number" };
}

function outputOf({ output_change: change }) {
  if (change?.mismatch) return `DIFFERS ${change.norm?.toExponential(1) ?? ""}`;
  return change?.norm > 0 ? `moved ${change.norm.toExponential(1)}` : null;
}

// A column sorts by `key`, which is null for an empty cell, and shows `cell` or else the key.
const COLUMNS = [
  { title: "op", key: (c) => c.op },
  { title: "config", key: (c) => c.pairs.join(" ") || null, class: "prose" },
  { title: "contender", key: (c) => c.contender },
  measureColumn("time"),
  measureColumn("mean", { of: (c) => c.mean, text: duration }),
  { title: "cache", key: (c) => (c.time && c.cache === "cold" ? "cold" : null) },
  { title: "spread", key: spreadOf, cell: (c) => `±${spreadOf(c).toFixed(1)}%`, class: "number faint" },
  measureColumn("GB/s"),
  measureColumn("GFLOP/s"),
  measureColumn("limit", MEASURES["share of limit"]),
  { title: "roof", key: (c) => (c.impossible ? "IMPOSSIBLE" : (c.roof?.name ?? null)), class: "faint" },
  measureColumn("cores", { of: (c) => c.cores, text: (value) => value.toFixed(1) }),
  measureColumn("allocs", { of: (c) => c.allocations?.count ?? null, text: String }),
  measureColumn("speed-up"),
  measureColumn("over the second"),
  { title: "loses", key: (c) => (c.place?.finish === "lost" ? c.place.ratio : null), cell: (c) => `${threeDigits(c.place.ratio)}× to ${c.place.rival}` },
  measureColumn("scaling"),
  measureColumn("efficiency"),
  { title: "variant", key: (c) => c.rank, class: "faint" },
  measureColumn("over the best", { of: (c) => c.over_best, text: signedPercent }),
  measureColumn("change"),
  { title: "output", key: outputOf, cell: (c) => element("span", { class: c.output_change.mismatch ? "failed" : "faint" }, outputOf(c)) },
  errorColumn("error", "norm"),
  errorColumn("worst", "worst"),
  { title: "check", key: outcomeOf, cell: (c) => element("span", { class: c.fragile ? "unclear" : c.status }, outcomeOf(c)) },
  { title: "notes", key: (c) => [c.reason?.split("\n")[0], ...c.notes].filter(Boolean).join("; ") || null, class: "prose faint" },
];

class CaseTable {
  cases = [];
  sortedBy = null;
  direction = 1;
  shown = PAGE_ROWS;

  constructor(table, moreButton) {
    this.table = table;
    this.moreButton = moreButton;
    moreButton.onclick = () => {
      this.shown += 5 * PAGE_ROWS;
      this.draw();
      if (moreButton.hidden) table.parentElement.focus({ preventScroll: true });
    };
  }

  show(cases) {
    this.cases = cases;
    this.shown = PAGE_ROWS;
    this.draw();
  }

  sortBy(column) {
    this.direction = column === this.sortedBy ? -this.direction : 1;
    this.sortedBy = column;
    this.draw();
    this.table.querySelector("[aria-sort] button").focus({ preventScroll: true });
  }

  // Empty cells come last in both directions.
  sorted() {
    if (!this.sortedBy) return this.cases;
    const keyed = this.cases.map((c) => [this.sortedBy.key(c), c]);
    keyed.sort(([a], [b]) => {
      if (a === null || b === null) return (a === null) - (b === null);
      return this.direction * (typeof a === "number" ? a - b : naturalOrder(a, b));
    });
    return keyed.map(([, c]) => c);
  }

  header(column) {
    const button = element("button", {}, column.title);
    button.onclick = () => this.sortBy(column);
    const order = column === this.sortedBy && { "aria-sort": this.direction > 0 ? "ascending" : "descending" };
    return element("th", { class: column.class?.includes("number") ? "number" : "", ...order }, button);
  }

  draw() {
    const columns = COLUMNS.filter((column) => this.cases.some((c) => column.key(c) !== null));
    const cell = (column, c) =>
      element("td", { class: column.class ?? "" }, column.key(c) === null ? "" : (column.cell ?? column.key)(c));
    const row = (c) => element("tr", { title: c.id }, ...columns.map((column) => cell(column, c)));
    this.table.tHead.replaceChildren(element("tr", {}, ...columns.map((column) => this.header(column))));
    this.table.tBodies[0].replaceChildren(...this.sorted().slice(0, this.shown).map(row));
    this.moreButton.hidden = this.cases.length <= this.shown;
    this.moreButton.textContent = `Show more (${this.cases.length - this.shown} left)`;
  }
}
