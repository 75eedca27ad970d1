// The filter. It finds a case by any text that the page prints of it.

// `name=value` and `tag:name` are looked up among a case's labels, and all else in its text.
function makeSearchable(c, columns, troubles) {
  const cells = columns.map(({ title, cells }) => [title, cells[c.row].map(([text]) => text).join(" ")]);
  const fields = [["id", c.id], ["op", c.op], ["function", c.function], ["device", c.device], ["status", c.status], ...cells];
  const own = fields.filter(([name, value]) => value && !c.params.has(name)).map(([name, value]) => `${name}=${value}`);
  const marks = [...c.tags.map((tag) => `tag:${tag}`), ...troubles.map(({ number }) => `trouble:${number}`)];
  c.labels = ["", c.id, ...c.pairs, ...own, ...marks, ""].join("\n");
  const prose = [c.id, ...c.pairs, c.status, ...c.tags, lossText(c), c.cause, ...c.notes, c.reason, ...troubles.map(({ why }) => why)];
  c.name = c.id.toLowerCase();
  c.text = [...prose, ...cells.map(([, text]) => text)].filter(Boolean).map(asPhrase).join("\n");
}

const asPhrase = (text) => text.trim().replace(/\s+/g, " ").toLowerCase();

// A word of some id means that name, so `fast` does not bring up the cases that lose to `fast`.
function wordMatcher(word, cases) {
  const where = cases.some((c) => c.name.includes(word)) ? "name" : "text";
  return (c) => c[where].includes(word);
}

// A label must match to its end, so that `n=16` leaves out `n=160`.
function labelPattern(label) {
  const literal = label.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  return new RegExp(`(?<!\\w)${literal}(?=[\\n ,[\\]/])`);
}

function matcher(term, cases) {
  // A minus sign before a digit or another minus sign is text.
  if (/^-[^\d-]/.test(term)) {
    const excluded = matcher(term.slice(1), cases);
    return (c) => !excluded(c);
  }
  // Text that is copied from a sentence ends in its punctuation.
  const text = /^".*"$/.test(term) ? term.slice(1, -1) : term.replace(/(?<=.)[.,;:]+$/, "");
  const name = text.match(/^(tag:|trouble:)(?=.)|\w+=(?=.)/)?.[0];
  const named = name && new RegExp(`(?<!\\w)${name}`);
  if (!named || !cases.some((c) => named.test(c.labels))) return wordMatcher(asPhrase(text), cases);
  // Rivals may list a config's parameters in different orders.
  const patterns = text.split(/,(?=\w+=)/).map(labelPattern);
  return (c) => patterns.every((pattern) => pattern.test(c.labels));
}

// Words that the page prints in a row are sought together. Other terms are parted by spaces outside quotes, and all must match.
function matching(filter, cases) {
  const phrase = asPhrase(filter);
  const quoted = phrase.includes(" ") && !/\w=\S/.test(phrase) ? cases.filter((c) => c.text.includes(phrase)) : [];
  if (quoted.length > 0) return quoted;
  const tests = (filter.match(/(?:[^\s"]|"[^"]*"?)+/g) ?? []).map((term) => matcher(term, cases));
  return cases.filter((c) => tests.every((test) => test(c)));
}

const asTerm = (label) => (/^[^"]*\s[^"]*$/.test(label) ? `"${label}"` : label);
