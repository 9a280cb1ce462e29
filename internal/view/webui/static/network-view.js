// The network: its size, a picture, every node, and the way in.
import { getMembers } from "./api.js";
import { h } from "./dom.js";
import { count, number, sentence, types } from "./format.js";
import { joinCommands } from "./join.js";
import { memberTable } from "./members.js";
import { connections } from "./network.js";
import { badge, code, hint, searchBox, section, typeMark } from "./parts.js";
import { picture } from "./picture.js";
import { isGone, presenceMark } from "./presence.js";
import { byline } from "./publisher.js";
import { href } from "./route.js";
import { troubleBanner } from "./trouble.js";

/** @import { View } from "./screen.js" */

/** @type {View["load"]} */
export const load = async (_params, { signal, network }) => ({ members: (await network())?.team ? await getMembers(signal) : [] });

/** @type {View["title"]} */
export const title = () => "Network";

/** The node checks only those that publish. @type {View["peersShown"]} */
export const peersShown = (_data, params, network) => matching(params, network).filter((n) => n.total > 0);

function matching({ q = "" }, { nodes }) {
  const wanted = q.trim().toLowerCase();
  return nodes.filter((n) => `${n.name} ${n.verified_origin ?? ""} ${n.peer_id}`.toLowerCase().includes(wanted));
}

/** @type {View["render"]} */
export function render({ members }, params, network) {
  const { nodes, nodeCount, refusal } = network;
  return h("div", { class: "network stack" },
    h("header", {}, h("h1", { tabindex: -1 }, "Network"), h("p", { class: "lead" }, refusal ? sentence(refusal) : census(network)), troubleBanner(network)),
    !refusal && [
      figure(network),
      section("Nodes",
        nodes.length < nodeCount && hint(`The ${number(nodes.length)} nearest and largest. `, code("skillnode peers"), " lists all."),
        searchBox("Filter by name, origin or peer id"),
        table(matching(params, network), network)),
    ],
    members.length > 0 && section("Members", memberTable(members)),
    (!refusal || network.team) && section("Join this network", joinCommands(network)));
}

function census(network) {
  const { self, nodes, nodeCount } = network;
  const gone = nodes.filter(isGone).length;
  return [
    `${count(self.skills.network, "skill")} on ${count(nodeCount, "node")}`,
    gone > 0 && `, of which ${number(gone)} ${gone === 1 ? "is" : "are"} gone`,
    `. This node is connected to ${connections(network)}.`,
  ];
}

function figure(network) {
  const { drawing, omitted } = picture(network);
  return h("figure", {}, drawing,
    h("figcaption", {},
      types.map(({ type }) => typeMark(type)),
      h("span", { class: "key connected" }, "Connected"),
      h("span", { class: "key unknown" }, "Heard through others"),
      omitted > 0 && h("span", {}, `${count(omitted, "more node")} not drawn`)));
}

function table(nodes, network) {
  if (nodes.length === 0) return h("p", { class: "muted", role: "status" }, "No node matches.");
  return h("table", {},
    h("thead", {}, h("tr", {},
      h("th", {}, "Node"), h("th", { class: "whereabouts" }, "Presence"),
      types.map(({ label }) => h("th", { class: "figure detail" }, label)),
      h("th", { class: "figure" }, "Skills"))),
    h("tbody", {}, nodes.toSorted((a, b) => isGone(b) - isGone(a)).map((n) => row(n, network))));
}

const row = (node, network) =>
  h("tr", { "data-key": node.peer_id },
    h("td", {},
      h("a", { class: "by row-link", href: href("", { publisher: node.peer_id }) }, byline(node, network)),
      (node.light || node.blocked) && h("p", { class: "row-marks" }, node.light && badge("light"), node.blocked && badge("blocked", "bad")),
      node.addrs?.length > 0 && h("p", { class: "addresses" }, node.addrs.map((addr) => code(addr.replace(`/p2p/${node.peer_id}`, ""))))),
    h("td", { class: "whereabouts" }, presenceMark(node, network)),
    types.map(({ type }) => h("td", { class: "figure detail muted" }, node.skills[type] ? number(node.skills[type]) : "–")),
    h("td", { class: "figure" }, number(node.total)));
