// What a reader came for: failures, regressions and winners. Each count is a button that leads to its cases.

function pickButton(text, choices, label = text) {
  const button = element("button", { class: "link", "aria-label": label }, text);
  button.onclick = () => {
    goTo(choices);
    $("#table").scrollIntoView();
    $("#cases").parentElement.focus({ preventScroll: true });
  };
  return button;
}

function command(text, id) {
  const code = element("code", { tabindex: 0 }, text);
  const button = element("button", { "aria-label": `Copy the command for ${id}`, "aria-live": "polite" }, "Copy");
  code.onfocus = () => getSelection().selectAllChildren(code);
  button.onblur = () => (button.textContent = "Copy");
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      // A page that is served without TLS has no clipboard. The selected text can still be copied by hand.
      code.focus();
    }
  };
  return element("div", { class: "command" }, button, code);
}

function drawTroubles() {
  const MOST = 200;
  const kinds = ["failed", "output differs", "fragile"].map((kind) => [kind, report.cases.filter(KINDS[kind]).length]);
  const counts = kinds.filter(([, count]) => count > 0).map(([kind, count]) => `${count} ${kind}`);
  const entries = report.troubles.slice(0, MOST).flatMap(({ title, tone, why, rows, replay }, i) => {
    const { id } = report.cases[rows[0]];
    const others = pickButton(`and ${rows.length - 1} more`, { filter: `trouble:${i + 1}` }, `cases with the cause of ${id}`);
    return [
      element("h3", {}, element("span", { class: tone }, title), ` ${id}`, ...(rows.length > 1 ? [" ", others] : [])),
      element("pre", {}, why),
      ...(replay ? [command(replay, id)] : []),
    ];
  });
  const { length } = report.troubles;
  $("#failures").hidden = length === 0;
  $("#failures summary").textContent = `${counts.join(", ")}${length > MOST ? `; the first ${MOST} causes are here, and all in the table` : ""}`;
  $("#failures div").replaceChildren(...entries);
}

function drawRegressions() {
  const MOST = 5;
  const slower = report.cases.filter(KINDS.slower).sort((a, b) => b.change.ratio - a.change.ratio);
  const title = `${slower.length} slower than ${report.compared_with ?? "the other run"}`;
  $("#regressions").hidden = slower.length === 0;
  $("#regressions").replaceChildren(
    element("h2", {}, pickButton(title, { show: "slower" })),
    element("ul", {}, ...slower.slice(0, MOST).map((c) => element("li", {}, `${c.id} `, comparison(MEASURES.change, c), c.cause ? `: ${c.cause}` : ""))),
  );
}

function drawWinners() {
  const losses = (op, name, lost) =>
    pickButton(`${name} loses ${lost}`, { op, show: "lost", filter: asTerm(`function=${name}`) }, `${name} loses ${lost} of ${op}`);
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
