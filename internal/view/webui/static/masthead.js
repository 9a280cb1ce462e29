// The bar at the top of every view.
import { token } from "./api.js";
import { byId } from "./dom.js";
import { currentRoute } from "./route.js";

export function markLive(live) {
  say(byId("live"), live ? "Live" : "Not live");
  byId("live").classList.toggle("on", live);
}

export function markMasthead() {
  const onNetwork = currentRoute().view === "network";
  byId("nav-network").ariaCurrent = onNetwork ? "page" : null;
  byId("nav-skills").ariaCurrent = onNetwork ? null : "page";
  say(byId("token-button"), token.get() ? "Forget token" : "Use a token");
}

// A screen reader announces a status that is rewritten, even with the same words.
function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
