// The sortable table. It draws a page of rows at a time, so that a large sweep opens at once.

const PAGE_ROWS = 200;

// A column sorts by `key`, and shows `cell` or else the key. Where `has` is false, the cell is empty.
function textColumn(title, key, style = "") {
  return { title, key, has: (c) => key(c) !== null, class: style };
}

function metricColumn({ title, is_numeric, keys, cells }) {
  const parts = (c) => cells[c.row].flatMap(([text, tone]) => [" ", element("span", { class: tone }, text)]);
  return {
    title,
    key: (c) => (cells[c.row].length > 0 ? keys[c.row] : null),
    has: (c) => cells[c.row].length > 0,
    cell: (c) => element("span", {}, ...parts(c).slice(1)),
    class: is_numeric ? "number" : "",
  };
}

const columnsOf = (metrics) => [
  textColumn("op", (c) => c.op),
  textColumn("config", (c) => c.pairs.join(" ") || null, "prose"),
  ...metrics.map(metricColumn),
  {
    ...textColumn("loses", (c) => (c.place?.finish === "lost" ? c.place.ratio : null)),
    cell: (c) => `${threeDigits(c.place.ratio)}× to ${c.place.rival}`,
  },
  textColumn("notes", (c) => [c.status === "skipped" && "skipped", c.reason?.split("\n")[0], ...c.notes].filter(Boolean).join("; ") || null, "prose faint"),
];

class CaseTable {
  cases = [];
  sortedBy = null;
  direction = 1;
  shown = PAGE_ROWS;

  constructor(table, moreButton, metrics) {
    this.columns = columnsOf(metrics);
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
    return element("th", { class: column.class.includes("number") ? "number" : "", ...order }, button);
  }

  draw() {
    const columns = this.columns.filter((column) => this.cases.some(column.has));
    const cell = (column, c) =>
      element("td", { class: column.class }, column.has(c) ? (column.cell ?? column.key)(c) : "");
    const row = (c) => element("tr", { title: c.id }, ...columns.map((column) => cell(column, c)));
    this.table.tHead.replaceChildren(element("tr", {}, ...columns.map((column) => this.header(column))));
    this.table.tBodies[0].replaceChildren(...this.sorted().slice(0, this.shown).map(row));
    this.moreButton.hidden = this.cases.length <= this.shown;
    this.moreButton.textContent = `Show more (${this.cases.length - this.shown} left)`;
  }
}
