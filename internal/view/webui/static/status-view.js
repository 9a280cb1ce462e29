// The node that serves the page, as `skillnode status` shows it.
import { getApprovals } from "./api.js";
import { h } from "./dom.js";
import { count, number, shellWord } from "./format.js";
import { connections } from "./network.js";
import { code, copyable, facts, hint, section, theirs } from "./parts.js";
import { askTheOwner, isOwner, troubleSections } from "./trouble.js";

/** @import { View } from "./screen.js" */

const readers = {
  this_host: "only this host",
  key_holders: "whoever has the network key",
  members: "the members of its team",
  token_holders: "whoever has a token",
  anyone: "anyone who can reach it",
};

/** @type {View["load"]} */
export async function load(_params, { signal, network }) {
  const known = await network();
  return { waiting: known && isOwner(known) ? await getApprovals(signal) : [] };
}

/** @type {View["title"]} */
export const title = () => "Status";

/** @type {View["render"]} */
export function render({ waiting }, _params, network) {
  const { self } = network;
  const healthy = isOwner(network) && self.problems.length === 0 && self.complete;
  return h("div", { class: "status stack" },
    h("header", {},
      h("h1", { tabindex: -1 }, "Status"),
      healthy && h("p", { class: "lead" }, "This node reports no problem."),
      !isOwner(network) && h("p", { class: "lead" }, "Only this node’s owner sees its sources and all of its problems. ", askTheOwner(), "."),
      !isOwner(network) && hint("That token is the file ", code("token"), " in the node’s data folder.")),
    waiting.length > 0 && section("Waiting for approval", h("ul", { class: "reports waiting" }, waiting.map(request))),
    troubleSections(network),
    section("This node", facts(
      ["Name", theirs(self.name)],
      ["Peer id", copyable(self.peer_id, "the peer id", "inline")],
      ["Addresses", self.addrs.map((addr) => copyable(addr, "the address", "inline"))],
      ["Role", self.light && "Light: it holds only what it was asked for"],
      ["Connected to", connections(network)],
      ["Who can read it", self.readers && whoReads(self.readers)],
      ["Skills", [`${number(self.skills.own)} of its own`, !self.light && `, ${number(self.skills.network)} in the network`]],
      ["Model", self.embeddings && embeddings(self.embeddings)],
      ["Blocked", self.blocked?.map(peerLine)],
      ["Blocked, all but", self.allowed?.map(peerLine)],
      ["Complete", self.complete ? "Yes" : "No, answers may lack skills"],
      ["Version", self.version])));
}

const request = ({ name, source, change, targets = [] }) =>
  h("li", {},
    h("p", {}, code(name), " in ", code(source), " ", theirs(change)),
    targets.map((target) => h("p", {}, code(target))),
    copyable(`skillnode approve -- ${shellWord(name)}`, "the command that approves it", "inline"));

const whoReads = ({ peers, http }) => [h("p", {}, "As a peer: ", readers[peers]), http && h("p", {}, "Over HTTP: ", readers[http])];

const peerLine = (id) => h("p", {}, code(id));

const embeddings = ({ model, working, embedded, total }) => [
  h("p", {}, code(model), `, ${number(embedded)} of ${count(total, "text")} embedded`),
  !working && hint("Its API is not in use, so search goes by words alone."),
];
