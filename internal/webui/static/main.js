// Starts the page, and decides when the screen is drawn again.
import { listen } from "./actions.js";
import { token } from "./api.js";
import { byId } from "./dom.js";
import { coalesce, follow } from "./live.js";
import { narrowScreen } from "./picture.js";
import { currentRoute } from "./route.js";
import { clear, show } from "./screen.js";
import { askForToken, onToken } from "./token.js";

const refreshRest = 1000; // however busy the network
const pollInterval = 10_000; // peers and renewals send no events

let following = new AbortController();
let navigation = Promise.resolve();
let lastView = currentRoute().view;
const scrollOf = new Map();

// A refresh waits for what the user asked for, which it would otherwise cancel.
const refresh = coalesce(async () => {
  await navigation;
  await show({ fresh: true });
  markHeader();
}, refreshRest);

// connect holds a stream only while the tab shows, since a browser allows a host six connections.
function connect() {
  following.abort();
  following = new AbortController();
  if (!document.hidden) follow(following.signal, { onChange: refresh, onLive: markLive });
}

function markLive(live) {
  byId("live").textContent = live ? "Live" : "Not live";
  byId("live").classList.toggle("on", live);
}

function markHeader() {
  const onNetwork = currentRoute().view === "network";
  byId("nav-network").ariaCurrent = onNetwork ? "page" : null;
  byId("nav-skills").ariaCurrent = onNetwork ? null : "page";
  byId("token-button").textContent = token.get() ? "Forget token" : "Use a token";
}

function start() {
  clear();
  markHeader();
  navigation = show({ fresh: true });
  connect();
}

// arrive does what a browser does for a new page: it moves focus, and scrolls to the top or back.
function arrive(scroll) {
  const { view, params } = currentRoute();
  if (byId("search")) byId("search").value = params.q ?? "";
  if (view !== lastView || document.activeElement === document.body) document.querySelector("h1")?.focus({ preventScroll: true });
  lastView = view;
  scrollTo(0, scroll);
}

history.scrollRestoration = "manual";
addEventListener("hashchange", ({ oldURL, newURL }) => {
  scrollOf.set(oldURL, scrollY);
  const scroll = history.state?.visited ? scrollOf.get(newURL) : 0;
  history.replaceState({ visited: true }, "");
  markHeader();
  navigation = show({ onDrawn: () => arrive(scroll ?? 0) });
});
history.replaceState({ visited: true }, "");

listen({
  onAmend: () => (navigation = show()),
  onTokenButton() {
    if (!token.get()) return askForToken();
    token.forget();
    start();
  },
});
onToken(start);
document.addEventListener("visibilitychange", connect);
narrowScreen.addEventListener("change", refresh);
setInterval(() => document.hidden || refresh(), pollInterval);
start();
