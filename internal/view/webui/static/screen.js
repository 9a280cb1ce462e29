// Draws a session: the masthead, the view that the URL names, and a notice if that may not be the truth.
import { token } from "./api.js";
import { byId, h, patch } from "./dom.js";
import { sentence } from "./format.js";
import * as listView from "./list-view.js";
import * as logView from "./log-view.js";
import * as networkView from "./network-view.js";
import { button, message } from "./parts.js";
import { followHistory, keepPlace } from "./place.js";
import { currentRoute, href } from "./route.js";
import * as skillView from "./skill-view.js";
import * as statusView from "./status-view.js";
import { isOwner } from "./trouble.js";

/**
 * @import { Peer } from "./api.js"
 * @import { Network } from "./network.js"
 * @import { Params } from "./route.js"
 *
 * @typedef {object} Loading
 * @property {AbortSignal} signal
 * @property {() => Promise<Network | undefined>} network waits for the first answer about it
 * @property {object} [before] the data on the screen, if it is about the same subject
 * @property {(data: object) => void} show draws a part of the data while the rest loads
 *
 * @typedef {object} View
 * @property {(params: Params, loading: Loading) => Promise<object>} load data that is `settled`, or has a `refusal`, is not loaded again
 * @property {(data: object, params: Params, network: Network) => Element} render
 * @property {(data: object) => string} title
 * @property {(params: Params) => string} [subject] without it, all of the view's URLs are about one subject
 * @property {(data: object, params: Params, network: Network) => Peer[]} [peersShown] those whose presence is worth a check
 */

const views = new Map([["skill", skillView], ["network", networkView], ["status", statusView], ["log", logView]]);

/** @type {(name: string) => View} */
export const viewOf = (name) => views.get(name) ?? listView;

/** Takes down all that is shown. @type {() => void} */
export function clear() {
  document.title = "skillnode";
  patch(byId("view"));
}

/** @type {(session: import("./session.js").Session) => void} */
export function draw(session) {
  const { view: name, params } = currentRoute();
  const { network, locked, faults, page: { data, stale } } = session;
  const view = viewOf(name);
  const fault = faults.network ?? faults.page;
  const ready = Boolean(network && data);

  followHistory();
  markMasthead(name, session, fault);
  patch(byId("notices"), notice(session, ready && fault));
  byId("view").ariaBusy = !fault && (stale || !ready);
  if (ready) {
    document.title = `${view.title(data)} · skillnode`;
    keepPlace({ stale, partial: data.partial }, () => patch(byId("view"), view.render(data, params, network)));
    const search = byId("search");
    if (search && search.value !== (params.q ?? "")) search.value = params.q ?? "";
  } else if (fault) {
    document.title = "skillnode";
    patch(byId("view"), locked && fault.status === 401 ? lock() : failure(fault));
  }
}

const lock = () =>
  message("This node asks for a token",
    h("p", {}, "It shows its network only to those who have one."),
    button("token", "Use a token", "primary"));

const failure = (fault) => message("Nothing to show", h("p", {}, sentence(fault.message)), h("p", {}, "This page keeps trying."));

function notice({ tokenRefused, stream, page }, fault) {
  const say = (...text) => h("p", { class: "notice" }, text);
  if (fault) return say(sentence(fault.message), " What you see may be out of date.");
  if (page.data?.held && !page.stale) return say("The list has changed. ", button("reload", "Show it as it is now"));
  if (tokenRefused) return say("This node no longer accepts your token, so the page has forgotten it. ", button("restart", "OK"));
  return stream.live === false && !page.stale && say("Changes are not arriving as they happen. This page asks every few seconds.");
}

function viewLink(name, isCurrent) {
  const view = name.toLowerCase();
  return h("a", { id: `nav-${view}`, href: href(view === "skills" ? "" : view), "aria-current": isCurrent && "page" }, name);
}

function markMasthead(view, { stream, network }, fault) {
  const names = ["Skills", "Network", "Status", network && isOwner(network) && "Log"].filter(Boolean);
  const current = names.find((name) => name.toLowerCase() === view) ?? "Skills";
  patch(byId("views"), names.map((name) => viewLink(name, name === current)));
  const live = Boolean(stream.live && !fault);
  const known = live || fault || stream.live === false || stream.refusal;
  patch(byId("live"), known && (live ? "Live" : "Not live"));
  byId("live").classList.toggle("on", live);
  patch(byId("token-button"), token.get() ? "Forget token" : "Use a token");
  patch(byId("standing"), network && stream.refusal && h("p", { class: "banner plain" }, "This page is not live. ", sentence(stream.refusal)));
}
