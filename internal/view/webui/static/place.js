// Does for a change of fragment what a browser does for a new page: focus goes to the heading and
// the window to the top, and Back, Forward and a reload return both to where they were.
import { currentRoute } from "./route.js";

const all = (selector) => [...document.querySelectorAll(selector)];
const top = (element) => element.getBoundingClientRect().top;
const linkTo = (href) => href && document.querySelector(`main a[href="${CSS.escape(href)}"]`);

const keyStart = "skillnode place ";

let entry; // names the history entry, whose place is stored under that name
let wanted; // the place to go to once the view is drawn
let view;

function enter() {
  if (!history.state?.entry) history.replaceState({ entry: keyStart + Math.random() }, "");
  entry = history.state.entry;
  wanted = JSON.parse(sessionStorage.getItem(entry)) ?? { scroll: 0, rows: [], open: [] };
}

function store() {
  if (!wanted) sessionStorage.setItem(entry, JSON.stringify(here()));
}

/** Places name the rows that were on the screen, which a token may have shown. @type {() => void} */
export function forgetPlaces() {
  for (const key of Object.keys(sessionStorage)) {
    if (key.startsWith(keyStart)) sessionStorage.removeItem(key);
  }
}

/** If the history has moved, stores the place of the entry that was left, whose view is still on the screen. @type {() => void} */
export function followHistory() {
  if (history.state?.entry === entry) return;
  store();
  enter();
}

/** The links of the rows that the user has scrolled to. @type {() => string[]} */
export const rowsBeingRead = () => (wanted ?? here()).rows.map(([href]) => href);

function here() {
  const focused = document.activeElement;
  const inView = scrollY > 0 ? all(".row-link").filter((row) => top(row) >= 0 && top(row) < innerHeight) : [];
  inView.sort((a, b) => (b === focused) - (a === focused));
  return {
    scroll: scrollY,
    rows: inView.map((row) => [row.getAttribute("href"), top(row)]),
    link: focused.getAttribute("href"),
    open: all("main details").map((fold) => fold.open),
  };
}

// A row that is still there says more than a distance, since rows above it may have come and gone.
function scrollBackTo({ rows, scroll }) {
  const [href, y] = rows.find(([href]) => linkTo(href)) ?? [];
  const target = href ? scrollY + top(linkTo(href)) - y : scroll;
  if (Math.abs(target - scrollY) >= 1) scrollTo(0, target);
}

/**
 * Runs a change of the view. The first that is of this history entry goes to its place, and any other holds the rows still.
 * @type {(data: {stale?: boolean, partial?: boolean}, change: () => void) => void}
 */
export function keepPlace({ stale, partial }, change) {
  const before = here();
  change();
  if (!wanted || stale) return scrollBackTo(before);

  all("main details").forEach((fold, i) => (fold.open = Boolean(wanted.open[i])));
  if (currentRoute().view !== view || !document.activeElement.matches("input, .side a, .types a")) {
    (linkTo(wanted.link) || document.querySelector("h1"))?.focus({ preventScroll: true });
  }
  view = currentRoute().view;
  scrollBackTo(wanted);
  if (!partial || wanted.scroll === 0) wanted = null; // a part may be too short to scroll that far
}

history.scrollRestoration = "manual"; // the browser would scroll before the view has loaded
addEventListener("pagehide", store);
enter();
