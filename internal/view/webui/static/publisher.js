// Shows who published something. A name is anyone's to choose, so it is always grey, and always
// stands beside the end of the peer id and a mark that only the node's own checks decide.
import { h } from "./dom.js";
import { clip, shortPeer } from "./format.js";

/** @import { Peer } from "./api.js" */

/** @type {(publisher: Peer) => string | undefined} */
export const verifiedHost = (publisher) => publisher.verified_origin?.replace(/^https:\/\//, "");

/** @type {(publisher: Peer, network: import("./network.js").Network) => Element[]} */
export const byline = (publisher, network) => [
  h("bdi", { class: "claim" }, clip(publisher.name, 80)),
  h("span", { class: "marks" }, h("code", { class: "peer", title: publisher.peer_id }, shortPeer(publisher.peer_id)), trustMark(publisher, network)),
];

function trustMark(publisher, network) {
  if (publisher.verified_origin) {
    // Never clipped: the end of a host name says whose it is.
    return h("span", { class: "trust verified", title: "Verified origin" },
      h("span", { class: "offscreen" }, "verified origin "), verifiedHost(publisher));
  }
  if (publisher.peer_id === network.self.peer_id) return h("span", { class: "trust own" }, "this node");
  if (publisher.member) return h("span", { class: "trust member", title: "The team’s founder gave it this name" }, "member");
  return h("span", { class: "trust unverified" }, "unverified");
}
