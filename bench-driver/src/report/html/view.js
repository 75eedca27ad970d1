// What the reader has chosen. It lives in the address, so that Back restores it and a link shares it.

const viewInAddress = () => new URLSearchParams(location.hash.slice(1));
let view = viewInAddress();

addEventListener("popstate", () => {
  view = viewInAddress();
  draw();
});

function choose(name, value) {
  if (value) view.set(name, value);
  else view.delete(name);
  history.replaceState(null, "", `#${view}`);
}

// Replaces the whole view, as a step that Back undoes.
function goTo(choices) {
  view = new URLSearchParams(choices);
  history.pushState(null, "", `#${view}`);
  draw();
}

// Keeps the reader's choice if it is still on offer.
function offer(select, choices) {
  select.replaceChildren(...choices.map((choice) => element("option", { value: choice }, choice)));
  if (choices.includes(view.get(select.id))) select.value = view.get(select.id);
}

// The section that the reader is looking at. It is remembered while a filter hides it, until the reader scrolls.
let place = null;

// Sections come and go as the selection changes, and would otherwise take the page with them.
function keepingPlace(redraw) {
  const topOf = (section) => section.getBoundingClientRect().top;
  if (place?.scrolledTo !== scrollY) {
    const sections = [$("header"), ...document.querySelectorAll("main > section:not([hidden])")];
    const section = sections.findLast((it) => topOf(it) < innerHeight / 2) ?? sections[0];
    place = { section, top: topOf(section) };
  }
  redraw();
  const { section, top } = place;
  scrollBy(0, section.hidden ? topOf($("#table")) - Math.max(top, $("nav").offsetHeight) : topOf(section) - top);
  place.scrolledTo = scrollY;
}
