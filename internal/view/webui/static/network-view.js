// The network: its size, a picture, the way in, and every publisher.
import { h } from "./dom.js";
import { count, number, shortPeer, types } from "./format.js";
import { joinCommands } from "./join.js";
import { searchBox, section, showMore, typeMark } from "./parts.js";
import { picture } from "./picture.js";
import { publisherName, trustMark } from "./publisher.js";
import { href, shown } from "./route.js";

export const load = async () => ({}); // every view is given the network

export const title = () => "Network";

export function render(_data, params, network) {
  const { self, publishers } = network;
  return h("div", { class: "network" },
    h("header", {},
      h("h1", { tabindex: -1 }, "Network"),
      h("p", { class: "lead" },
        `${count(self.skills.network, "skill")} from ${count(network.publisherCount, "publisher")}. `,
        self.peers > 0 ? `This node is connected to ${count(self.peers, "peer")}.` : "This node is connected to no peer.")),
    figure(network),
    section("Join this network", joinCommands(network)),
    publishers.length > 0 && section("Publishers",
      publishers.length < network.publisherCount &&
        h("p", { class: "muted" }, `The ${number(publishers.length)} nearest and largest. Reach any other through one of its skills.`),
      searchBox("Filter by name, origin or peer id", params.q),
      table(params, network)));
}

function figure(network) {
  const { drawing, omitted } = picture(network);
  return h("figure", {}, drawing,
    h("figcaption", {},
      types.map(({ type }) => typeMark(type)),
      h("span", { class: "key direct" }, "Connected"),
      h("span", { class: "key relayed" }, "Heard through others"),
      omitted > 0 && h("span", {}, `${count(omitted, "more node")} not drawn`)));
}

function table(params, network) {
  const wanted = (params.q ?? "").trim().toLowerCase();
  const matches = network.publishers.filter((p) => `${p.name} ${p.verified_origin ?? ""} ${p.peer_id}`.toLowerCase().includes(wanted));
  if (matches.length === 0) return h("p", { class: "muted", role: "status" }, "No publisher matches.");
  const rows = matches.slice(0, shown(params));
  return [
    h("table", {},
      h("thead", {}, h("tr", {},
        h("th", {}, "Publisher"), h("th", { class: "detail" }, "Peer"),
        types.map(({ label }) => h("th", { class: "figure detail" }, label)),
        h("th", { class: "figure" }, "Skills"))),
      h("tbody", {}, rows.map((p) => row(p, network)))),
    showMore(rows.length, matches.length),
  ];
}

const row = (p, network) =>
  h("tr", { "data-key": p.peer_id },
    h("td", {}, h("a", { class: "by row-link", href: href("", { publisher: p.peer_id }) }, publisherName(p), trustMark(p, network))),
    h("td", { class: "detail muted" }, h("code", { title: p.peer_id }, shortPeer(p.peer_id)), network.connected.has(p.peer_id) && " connected"),
    types.map(({ type }) => h("td", { class: "figure detail muted" }, p.skills[type] ? number(p.skills[type]) : "–")),
    h("td", { class: "figure" }, number(p.total)));
