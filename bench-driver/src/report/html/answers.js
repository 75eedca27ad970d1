// What a reader came for: failures, regressions and winners. Each count is a button that picks its cases.

function pickButton(text, label, test) {
  const button = element("button", { class: "link", "aria-label": label }, text);
  button.onclick = () => pick(label, test);
  return button;
}

function drawTroubles() {
  const MOST = 200;
  const kinds = ["failed", "output differs", "fragile"].map((kind) => [kind, report.cases.filter(KINDS[kind]).length]);
  const counts = kinds.filter(([, count]) => count > 0).map(([kind, count]) => `${count} ${kind}`);
  const entries = report.troubles.slice(0, MOST).flatMap(({ why, ids, replay }) => {
    const members = new Set(ids);
    const others = pickButton(`and ${ids.length - 1} more`, `cases with the cause of ${ids[0]}`, (c) => members.has(c.id));
    return [
      element("h3", {}, ids[0], ...(ids.length > 1 ? [" ", others] : [])),
      element("pre", {}, why),
      element("pre", { class: "faint" }, element("code", {}, replay ?? "")),
    ];
  });
  const { length } = report.troubles;
  $("#failures").hidden = length === 0;
  $("#failures").open = length <= 5;
  $("#failures summary").textContent = `${counts.join(", ")}${length > MOST ? `; the first ${MOST} causes are here, and all in the table` : ""}`;
  $("#failures div").replaceChildren(...entries);
}

function drawRegressions() {
  const MOST = 5;
  const slower = report.cases.filter(KINDS.slower).sort((a, b) => b.change.ratio - a.change.ratio);
  const title = `${slower.length} slower than ${report.compared_with ?? "the other run"}`;
  $("#regressions").hidden = slower.length === 0;
  $("#regressions").replaceChildren(
    element("h2", {}, pickButton(title, title, KINDS.slower)),
    element("ul", {}, ...slower.slice(0, MOST).map((c) => element("li", {}, `${c.id} `, comparison(MEASURES.change, c), c.cause ? `: ${c.cause}` : ""))),
  );
}

function drawWinners() {
  const losses = (op, name, lost) =>
    pickButton(`${name} loses ${lost}`, `${name} loses ${lost} of ${op}`, (c) => c.op === op && c.function === name && KINDS.lost(c));
  const items = report.winners.map(({ op, conclusion, losers }) =>
    element("li", {}, element("strong", {}, op), `: ${conclusion}. `, ...losers.flatMap(([name, lost]) => [losses(op, name, lost), " "])),
  );
  $("#winners").hidden = items.length === 0;
  $("#winners ul").replaceChildren(...items);
}

function drawExplanations(cases) {
  const explained = cases.filter((c) => c.explanation);
  const entry = (c) => {
    const text = element("pre", { class: "scroll", tabindex: 0, role: "region", "aria-label": `Explanation of ${c.id}` }, c.explanation);
    return element("details", explained.length <= 3 ? { open: "" } : {}, element("summary", {}, c.id), text);
  };
  $("#explanations").hidden = explained.length === 0;
  $("#explanations div").replaceChildren(...explained.map(entry));
}
