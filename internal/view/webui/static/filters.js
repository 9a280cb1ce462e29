// The links that narrow the list by type, tag and publisher.
import { h, narrowScreen } from "./dom.js";
import { clip, number, shortPeer, types } from "./format.js";
import { dot, theirs } from "./parts.js";
import { byline } from "./publisher.js";
import { listHref } from "./route.js";

/**
 * @import { Child } from "./dom.js"
 * @import { Network } from "./network.js"
 * @import { Params } from "./route.js"
 */

const topTags = 14;
const topPublishers = 6;

/** @type {(params: Params) => boolean} */
export const isNarrowed = ({ q, type, tag, publisher, id }) => Boolean(q?.trim() || type || tag || publisher || id);

// choice is a link that sets a filter, or clears it if it is set.
function choice(params, name, value, className, ...children) {
  const chosen = (params[name] ?? "") === value;
  return h("a", {
    class: className, "data-key": value, "aria-current": chosen && "true",
    href: listHref(params, { [name]: chosen ? "" : value }),
  }, children);
}

/** @type {(params: Params, network: Network) => Element} */
export function typeFilter(params, { self, byType }) {
  // The counts are of the whole network, so they would mislead beside another filter.
  const tally = (n) => byType && !isNarrowed({ ...params, type: "" }) && h("span", { class: "tally" }, number(n));
  return h("nav", { class: "types", "aria-label": "Type" },
    choice(params, "type", "", "pill", "All", tally(self.skills.network)),
    types.map(({ type, label }) => choice(params, "type", type, "pill", dot(type), label, tally(byType?.[type] ?? 0))));
}

/** @type {(params: Params, network: Network) => Child} */
export function sideFilters(params, network) {
  const tags = network.tags.slice(0, topTags).map(({ tag }) => choice(params, "tag", tag, "tag", theirs(clip(tag, 32))));
  const publishers = network.nodes.filter((n) => n.total > 0).map((p) => choice(params, "publisher", p.peer_id, "choice", byline(p, network)));
  const others = publishers.slice(topPublishers);
  if (publishers.length === 0) return null;
  const lists = [
    h("nav", { "data-key": "publishers", "aria-label": "Publisher" },
      h("h2", {}, "Publishers"), publishers.slice(0, topPublishers),
      others.length > 0 && h("details", {}, h("summary", {}, `${number(others.length)} more`), others)),
    tags.length > 0 && h("nav", { "data-key": "tags", "aria-label": "Tag" },
      h("h2", {}, "Tags"), h("div", { class: "tags" }, tags)),
  ];
  return h("aside", { class: "side" }, narrowScreen.matches ? h("details", {}, h("summary", {}, "Publishers and tags"), lists) : lists);
}

/** The filters in force that may be in neither short list. @type {(params: Params, network: Network) => Child} */
export function activeFilters(params, network) {
  const chip = (name, label) => params[name] &&
    h("a", { class: "chip", "data-key": name, href: listHref(params, { [name]: "" }), title: "Remove this filter" },
      h("span", { class: "muted" }, name), label(params[name]), h("span", { "aria-label": "remove" }, "×"));
  const text = (value) => theirs(clip(value, 64));
  const publisher = network.byPeer.get(params.publisher);
  return [chip("id", text), chip("tag", text), chip("publisher", (id) => (publisher ? byline(publisher, network) : shortPeer(id)))];
}
