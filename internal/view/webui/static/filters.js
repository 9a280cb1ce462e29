// The links that narrow the list by type, tag and publisher.
import { h } from "./dom.js";
import { clip, number, shortPeer, types } from "./format.js";
import { dot, theirs } from "./parts.js";
import { publisherName, trustMark } from "./publisher.js";
import { href } from "./route.js";

const topTags = 14;
const topPublishers = 6;

const withFilter = (params, name, value) => href("", { ...params, show: "", [name]: value });

export const isNarrowed = ({ q, type, tag, publisher }) => Boolean(q?.trim() || type || tag || publisher);

// choice is a link that sets a filter, or clears it if it is set.
function choice(params, name, value, className, ...children) {
  const chosen = (params[name] ?? "") === value;
  return h("a", {
    class: className, "data-key": value, "aria-current": chosen && "true",
    href: withFilter(params, name, chosen ? "" : value),
  }, children);
}

export function typeFilter(params, network) {
  // The counts are of the whole network, so they would mislead beside another filter.
  const tally = (n) => !isNarrowed({ ...params, type: "" }) && h("span", { class: "tally" }, number(n));
  return h("nav", { class: "types", "aria-label": "Type" },
    choice(params, "type", "", "pill", "All", tally(network.self.skills.network)),
    types.map(({ type, label }) => choice(params, "type", type, "pill", dot(type), label, tally(network.byType[type] ?? 0))));
}

export function sideFilters(params, network) {
  const tags = network.tags.slice(0, topTags).map(({ tag }) => choice(params, "tag", tag, "tag", theirs(clip(tag, 32))));
  const publishers = network.publishers.slice(0, topPublishers).map((p) =>
    choice(params, "publisher", p.peer_id, "choice", publisherName(p), trustMark(p, network)));
  return h("aside", { class: "side" },
    h("nav", { "data-key": "publishers", "aria-label": "Publisher" },
      h("h2", {}, "Publishers"), publishers,
      network.publisherCount > topPublishers &&
        h("a", { class: "all", href: href("network") }, `All ${number(network.publisherCount)} publishers`)),
    tags.length > 0 && h("nav", { "data-key": "tags", "aria-label": "Tag" },
      h("h2", {}, "Tags"), h("div", { class: "tags" }, tags)));
}

// activeFilters shows the tag and the publisher in force, which may be in neither short list.
export function activeFilters(params, network) {
  const chip = (name, label) => params[name] &&
    h("a", { class: "chip", "data-key": name, href: withFilter(params, name, ""), title: "Remove this filter" },
      h("span", { class: "muted" }, name), label, h("span", { "aria-label": "remove" }, "×"));
  const publisher = network.byPeer.get(params.publisher);
  return [
    chip("tag", theirs(clip(params.tag ?? "", 32))),
    chip("publisher", publisher ? [publisherName(publisher), trustMark(publisher, network)] : shortPeer(params.publisher ?? "")),
  ];
}
