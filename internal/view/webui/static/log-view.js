// The newest events of the audit log, for the node's owner.
import { getLog } from "./api.js";
import { h } from "./dom.js";
import { clip, number, shortPeer } from "./format.js";
import { badge, button, code, hint, message, moment, theirs } from "./parts.js";
import { askTheOwner, isOwner } from "./trouble.js";

/** @import { View } from "./screen.js" */

const shown = 200;

/** The node reads all of its log for this, so it is loaded again only when asked for. @type {View["load"]} */
export async function load(_params, { signal, network }) {
  const known = await network();
  return known && isOwner(known) ? { events: (await getLog(shown, signal)).reverse(), settled: true } : {};
}

/** @type {View["title"]} */
export const title = () => "Log";

/** @type {View["render"]} */
export function render({ events }) {
  if (!events) return message("Only this node’s owner sees its log", h("p", {}, askTheOwner("log"), "."));
  return h("div", { class: "log stack" },
    h("header", {},
      h("h1", { tabindex: -1 }, "Log"),
      h("p", { class: "lead" }, `Up to ${number(shown)} events, the newest first. `, code("skillnode log"), " has all. ", button("reload", "Read again"))),
    events.length > 0 ? h("ul", { class: "reports events" }, events.map(event)) : hint("Nothing has happened yet."));
}

function event(e) {
  const detail = (label, value) => value && h("span", {}, h("span", { class: "muted" }, label), " ", theirs(value));
  const text = (label, value) => value && h("p", {}, detail(label, clip(value, 400)));
  return h("li", {},
    h("p", { class: "source" }, badge(e.event.replace("_", " "), e.event === "refused" ? "bad" : ""), h("code", {}, e.id), h("span", { class: "muted" }, moment(e.time))),
    h("p", { class: "scope" },
      detail("member", e.member), detail("peer", !e.member && e.peer && shortPeer(e.peer)), detail("token", e.token), detail("groups", e.groups?.join(", ")),
      detail("access", e.access), detail("source", e.source), detail("file", e.path),
      detail("outcome", e.outcome), detail("reason", e.reason), detail("took", e.duration_ms && `${number(e.duration_ms)} ms`)),
    e.old_description && [text("was", e.old_description), text("is", e.new_description)]);
}
