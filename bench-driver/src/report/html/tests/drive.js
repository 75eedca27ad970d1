// Uses the page as a reader would, and leaves what it saw in `#seen` for `tests.rs` to judge.

function set(selector, value) {
  $(selector).value = value;
  $(selector).dispatchEvent(new Event("input", { bubbles: true }));
}
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((node) => node.textContent);
const ids = () => all("#cases tbody tr").map((row) => row.title);
const sortBy = (title) => all("#cases th button").find((button) => button.textContent === title).click();
function hover(point) {
  point.dispatchEvent(new Event("mouseenter"));
  return point.textContent;
}
const points = (chart) => all(`${chart} circle`).map(hover);
const leftToRight = (chart) =>
  all(`${chart} circle`).sort((a, b) => a.getBoundingClientRect().x - b.getBoundingClientRect().x);

const hasText = (node) => node.checkVisibility() && [...node.childNodes].some((it) => it.nodeType === Node.TEXT_NODE && it.data.trim());

// As WCAG defines it. A canvas turns any notation of a colour into bytes.
function luminance(color) {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d");
  canvas.fillStyle = color;
  canvas.fillRect(0, 0, 1, 1);
  const linear = (byte) => (byte <= 10 ? byte / 3294.6 : ((byte / 255 + 0.055) / 1.055) ** 2.4);
  const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map(linear);
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}

function contrast(node) {
  let behind = node;
  while (getComputedStyle(behind).backgroundColor === "rgba(0, 0, 0, 0)") behind = behind.parentElement;
  const ink = getComputedStyle(node)[node instanceof SVGElement ? "fill" : "color"];
  const both = [ink, getComputedStyle(behind).backgroundColor].map((color) => luminance(color) + 0.05);
  return Math.max(...both) / Math.min(...both);
}

const press = (place, text) => all(`${place} button`).find((it) => it.textContent.includes(text)).click();
const event = (name) => new Promise((resolve) => addEventListener(name, resolve, { once: true }));
const cellUnder = (title, row) => row.cells[texts("#cases th").indexOf(title)];

function filtered(text) {
  set("#filter", text);
  return ids();
}

// `look` runs anew if the page is loaded anew.
async function leave(look) {
  let seen;
  try {
    await event("pageshow");
    await new Promise((resolve) => setTimeout(resolve));
    seen = await look();
  } catch (error) {
    seen = { error: error.stack };
  }
  const broken = all("svg *").filter((node) => [...node.attributes].some((a) => /NaN|Infinity|undefined/.test(a.value)));
  const text = JSON.stringify({ ...seen, broken: broken.length }).replace(/[<>&]/g, (c) => `\\u00${c.charCodeAt(0).toString(16)}`);
  top.document.body.append(element("pre", { id: "seen" }, text));
}
