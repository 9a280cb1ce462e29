// Loads what the URL asks for, and puts it on the screen.
import { token } from "./api.js";
import { byId, h, patch } from "./dom.js";
import * as listView from "./list-view.js";
import { markMasthead } from "./masthead.js";
import * as networkView from "./network-view.js";
import { loadNetwork } from "./network.js";
import { message } from "./parts.js";
import { holdStill } from "./place.js";
import { currentRoute } from "./route.js";
import * as skillView from "./skill-view.js";
import { askForToken } from "./token.js";

// A view has load(params, signal, showEarly), title(data) and render(data, params, network).
const views = new Map([["skill", skillView], ["network", networkView]]);

let loading = new AbortController();
let underWay = null; // the promise of that load
let network = null; // kept between keystrokes, since it is large and they do not change it
let drawn = null; // the fragment that the screen shows
let locked = false;

// show answers the user at once, in place of any load under way.
export function show(onDrawn) {
  loading.abort();
  loading = new AbortController();
  const { signal } = loading;
  markMasthead();
  underWay = load(signal, onDrawn).finally(() => {
    if (signal === loading.signal) underWay = null;
  });
  return underWay;
}

// refresh catches up with the network. It gives way to the user, whose loads it would cancel.
export async function refresh() {
  const identity = token.get();
  const latest = await loadNetwork().catch(() => null); // on a fault, show asks again and reports it
  while (underWay) await underWay;
  if (token.get() !== identity) return;
  network = latest;
  await show();
}

async function load(signal, onDrawn) {
  const { view: name, params } = currentRoute();
  const view = views.get(name) ?? listView;
  const fragment = location.hash;

  const draw = (data) => {
    if (signal.aborted) return;
    document.title = `${view.title(data)} · skillnode`;
    const update = () => patch(byId("view"), view.render(data, params, network));
    if (drawn === fragment) holdStill(update);
    else update();
    notify(!network.self.complete && "This node may not have heard from the whole network, so skills may be missing.");
    [drawn, locked] = [fragment, false];
    onDrawn?.();
    onDrawn = null;
  };
  // Half a page is better than none, but worse than the whole one already there.
  const drawEarly = (data) => drawn !== fragment && draw(data);

  try {
    network ??= await loadNetwork(signal);
    draw(await view.load(params, signal, drawEarly));
  } catch (error) {
    if (!signal.aborted) fail(error, fragment);
  }
}

// clear takes down all that was loaded, as when the token that showed it is gone.
export function clear() {
  loading.abort();
  [network, drawn] = [null, null];
  document.title = "skillnode";
  patch(byId("view"));
}

function notify(text) {
  patch(byId("notices"), text && h("p", { class: "notice" }, text));
}

function fail(error, fragment) {
  if (error.status === 401) return lock();
  if (!error.status) console.error(error);
  const cause = error.status ? error.message : "The node does not answer.";
  if (drawn === fragment) return notify(`${cause} What you see may be out of date.`);
  drawn = null;
  notify(false);
  patch(byId("view"), message("Nothing to show", h("p", {}, cause), h("p", {}, "This page keeps trying.")));
}

function lock() {
  if (locked && !token.get()) return;
  const reason = token.get() ? "This node no longer accepts your token." : "";
  token.forget();
  markMasthead();
  clear();
  locked = true;
  notify(false);
  patch(byId("view"), message("This node asks for a token",
    h("p", {}, "It shows its network only to those who have one."),
    h("button", { type: "button", class: "primary", "data-action": "token" }, "Use a token")));
  askForToken(reason);
}
