// Starts the page, and starts it again whenever the token changes.
import { listen } from "./actions.js";
import { token } from "./api.js";
import { narrowScreen } from "./dom.js";
import { forgetPlaces } from "./place.js";
import { clear } from "./screen.js";
import { Session } from "./session.js";
import { askForToken, onToken } from "./token.js";

let session;

function start(tokenRefused = false) {
  session?.end();
  clear();
  session = new Session({ tokenRefused, onTokenRefused: () => forgetToken(true) });
  session.draw();
}

function forgetToken(refused) {
  token.forget();
  forgetPlaces();
  start(refused);
}

listen({
  draw: () => session.draw(),
  load: (options) => session.load(options),
  toggleToken: () => (token.get() ? forgetToken(false) : askForToken()),
  restart: start,
});
onToken(start);
addEventListener("hashchange", () => {
  session.draw();
  session.load();
});
document.addEventListener("visibilitychange", () => session.connect());
narrowScreen.addEventListener("change", () => session.draw());
start();
