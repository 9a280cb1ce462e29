// The node that serves the page, as `skillnode status` shows it.
import { h } from "./dom.js";
import { count, number } from "./format.js";
import { code, copyable, facts, hint, section, theirs } from "./parts.js";
import { askTheOwner, isOwner, troubleSections } from "./trouble.js";

/** @import { View } from "./screen.js" */

/** Every view is given the network, and this one needs no more. @type {View["load"]} */
export const load = async () => ({});

/** @type {View["title"]} */
export const title = () => "Status";

/** @type {View["render"]} */
export function render(_data, _params, network) {
  const { self } = network;
  const healthy = isOwner(network) && self.problems.length === 0 && self.complete;
  return h("div", { class: "status stack" },
    h("header", {},
      h("h1", { tabindex: -1 }, "Status"),
      healthy && h("p", { class: "lead" }, "This node reports no problem."),
      !isOwner(network) && h("p", { class: "lead" }, "Only this node’s owner sees its sources and all of its problems. ", askTheOwner(), "."),
      !isOwner(network) && hint("That token is the file ", code("token"), " in the node’s data folder.")),
    troubleSections(network),
    section("This node", facts(
      ["Name", theirs(self.name)],
      ["Peer id", copyable(self.peer_id, "the peer id", "inline")],
      ["Addresses", self.addrs.map((addr) => copyable(addr, "the address", "inline"))],
      ["Role", self.light && "Light: it holds only what it was asked for"],
      ["Peers", `${number(self.peers)} connected`],
      ["Skills", [`${number(self.skills.own)} of its own`, !self.light && `, ${number(self.skills.network)} in the network`]],
      ["Model", self.embeddings && embeddings(self.embeddings)],
      ["Blocked", self.blocked?.map(peerLine)],
      ["Blocked, all but", self.allowed?.map(peerLine)],
      ["Complete", self.complete ? "Yes" : "No, answers may lack skills"],
      ["Version", self.version])));
}

const peerLine = (id) => h("p", {}, code(id));

const embeddings = ({ model, working, embedded, total }) => [
  h("p", {}, code(model), `, ${number(embedded)} of ${count(total, "text")} embedded`),
  !working && hint("Its API is not in use, so search goes by words alone."),
];
