// Does for a change of fragment what a browser does for a new page: focus goes to the heading and
// the window to the top, and Back returns both to where they were.
import { byId } from "./dom.js";
import { currentRoute } from "./route.js";

const places = new Map();
let view = currentRoute().view;

history.scrollRestoration = "manual"; // the browser would scroll before the view has loaded
history.replaceState({ visited: true }, "");

// leave notes the place on the old URL, and returns what to call once the new one is drawn.
export function leave({ oldURL, newURL }) {
  places.set(oldURL, { scroll: scrollY, link: document.activeElement.getAttribute("href") });
  const place = history.state?.visited && places.get(newURL);
  history.replaceState({ visited: true }, "");
  return () => arrive(place || { scroll: 0 });
}

function arrive({ scroll, link }) {
  const route = currentRoute();
  if (byId("search")) byId("search").value = route.params.q ?? "";
  if (route.view !== view || document.activeElement === document.body) {
    const followed = link && document.querySelector(`main a[href="${CSS.escape(link)}"]`);
    (followed || document.querySelector("h1"))?.focus({ preventScroll: true });
  }
  view = route.view;
  scrollTo(0, scroll);
}

// holdStill runs a change, and scrolls so that the rows being read stay where they were.
export function holdStill(change) {
  const top = (element) => element.getBoundingClientRect().top;
  const rows = scrollY > 0 ? [...document.querySelectorAll(".row-link")] : [];
  const inView = rows.map((row) => [row, top(row)]).filter(([, y]) => y >= 0 && y < innerHeight);
  change();
  const kept = inView.filter(([row]) => row.isConnected);
  const [anchor, before] = kept.find(([row]) => row === document.activeElement) ?? kept[0] ?? [];
  if (anchor && top(anchor) !== before) scrollBy(0, top(anchor) - before);
}
