// Starts the page, and decides when the screen is drawn again.
import { listen } from "./actions.js";
import { token } from "./api.js";
import { coalesce, follow } from "./live.js";
import { markLive } from "./masthead.js";
import { narrowScreen } from "./picture.js";
import { leave } from "./place.js";
import { clear, refresh, show } from "./screen.js";
import { askForToken, onToken } from "./token.js";

const refreshRest = 1000; // however busy the network
const pollInterval = 10_000; // peers and renewals send no events

const refreshSoon = coalesce(refresh, refreshRest);
let following = new AbortController();

// connect holds a stream only while the tab shows, since a browser allows a host six connections.
function connect() {
  following.abort();
  following = new AbortController();
  if (!document.hidden) follow(following.signal, { onChange: refreshSoon, onLive: markLive });
}

function start() {
  clear();
  show();
  connect();
}

function toggleToken() {
  if (!token.get()) return askForToken();
  token.forget();
  start();
}

listen({ onAmend: show, onTokenButton: toggleToken });
onToken(start);
addEventListener("hashchange", (event) => show(leave(event)));
document.addEventListener("visibilitychange", connect);
narrowScreen.addEventListener("change", () => show());
setInterval(() => document.hidden || refreshSoon(), pollInterval);
start();
