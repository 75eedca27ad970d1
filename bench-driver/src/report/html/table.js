// The sortable table. It draws a page of rows at a time, so that a large sweep opens at once.

const PAGE_ROWS = 200;

// These stand beside the case's name, so that no verdict is off the screen.
const FIRST_COLUMNS = ["case", "check", "change", "speed-up", "loses", "time", "notes"];

// A column sorts by `key` and shows `cell`. Where the key is null, the cell is empty.
function metricColumn({ title, is_numeric, keys, cells }) {
  const parts = (c) => cells[c.row].flatMap(([text, tone]) => [" ", element("span", { class: tone }, text)]);
  return {
    title,
    key: (c) => (cells[c.row].length > 0 ? (keys[c.row] ?? Infinity) : null),
    cell: (c) => element("span", {}, ...parts(c).slice(1)),
    class: is_numeric ? "number" : "",
  };
}

const notesOf = (c) => [c.status === "skipped" && "skipped", c.reason, ...c.notes].filter(Boolean);

const OWN_COLUMNS = [
  {
    title: "case",
    key: (c) => c.id,
    cell: (c) => element("span", {}, `${c.op}/`, element("strong", {}, c.contender), " ", element("span", { class: "faint" }, c.pairs.join(" "))),
    class: "name",
  },
  { title: "loses", key: (c) => (lossText(c) ? c.place.ratio : null), cell: lossText, class: "loses" },
  {
    title: "notes",
    key: (c) => notesOf(c).join("; ") || null,
    // One line until it is opened, so that a long note does not stretch its row.
    cell: (c) => element("details", {}, element("summary", { title: notesOf(c).join("\n") }, notesOf(c).join(";\n"))),
    class: "notes",
  },
];

function columnsOf(metrics) {
  const all = [...OWN_COLUMNS, ...metrics.filter(({ title }) => title !== "contender").map(metricColumn)];
  const first = FIRST_COLUMNS.flatMap((title) => all.filter((column) => column.title === title));
  return distinct([...first, ...all]);
}

// The view's `sort` is a column's title, with a minus sign in front for falling values.
function sortOrder({ title }) {
  if (view.get("sort") === title) return "ascending";
  return view.get("sort") === `-${title}` ? "descending" : null;
}

class CaseTable {
  cases = [];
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
    choose("sort", view.get("sort") === column.title ? `-${column.title}` : column.title);
    this.draw();
    this.table.querySelector("[aria-sort] button").focus({ preventScroll: true });
  }

  // Empty cells come last in both directions.
  sorted() {
    const column = this.columns.find((it) => sortOrder(it));
    if (!column) return this.cases;
    const direction = sortOrder(column) === "ascending" ? 1 : -1;
    const keyed = this.cases.map((c) => [column.key(c), c]);
    keyed.sort(([a], [b]) => {
      if (a === null || b === null) return (a === null) - (b === null);
      return direction * (typeof a === "number" ? a - b || 0 : naturalOrder(a, b));
    });
    return keyed.map(([, c]) => c);
  }

  header(column) {
    const button = element("button", {}, column.title);
    button.onclick = () => this.sortBy(column);
    const order = sortOrder(column);
    return element("th", { class: column.class, scope: "col", ...(order && { "aria-sort": order }) }, button);
  }

  draw() {
    const columns = this.columns.filter((column) => this.cases.some((c) => column.key(c) !== null));
    const cell = (column, c) => element("td", { class: column.class }, column.key(c) === null ? "" : column.cell(c));
    const row = (c) => element("tr", { title: c.id, class: c.status }, ...columns.map((column) => cell(column, c)));
    this.table.tHead.replaceChildren(element("tr", {}, ...columns.map((column) => this.header(column))));
    this.table.tBodies[0].replaceChildren(...this.sorted().slice(0, this.shown).map(row));
    this.moreButton.hidden = this.cases.length <= this.shown;
    this.moreButton.textContent = `Show more (${this.cases.length - this.shown} left)`;
  }
}
