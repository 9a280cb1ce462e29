// The links from one page of the list to others. The next is fetched by its cursor, which costs the same however far it is.
import { h } from "./dom.js";
import { number } from "./format.js";
import { listHref } from "./route.js";

/** @import { Params } from "./route.js" */

export const pageSize = 50;

// A number that no list could reach is passed over, like any other nonsense in a URL.
const pageOf = ({ page = "", cursor }) => Math.max(cursor ? 2 : 1, /^\d{1,6}$/.test(page) ? Number(page) : 0);

/** Where a URL's page starts, as the bridge takes it. @type {(params: Params) => {cursor?: string, offset?: number}} */
export const startOf = (params) => (params.cursor ? { cursor: params.cursor } : { offset: (pageOf(params) - 1) * pageSize });

/** @type {(found: import("./api.js").Found, params: Params, network: import("./network.js").Network) => import("./dom.js").Child} */
export function pager({ total, next_cursor }, params, { self }) {
  if (pageOf(params) === 1 && !next_cursor) return null;
  const pages = Math.max(1, Math.ceil(total / pageSize));
  const page = Math.min(pages, pageOf(params));
  const to = (target, cursor) => listHref(params, { page: target > 1 ? String(target) : "", cursor });
  const link = (label, href) => h("a", { class: "step", "data-key": label, href: href || null, "aria-disabled": !href && "true" }, label);
  return h("nav", { class: "pager", "aria-label": "Pages" },
    link("First", pageOf(params) > 1 && to(1)),
    link("Previous", page > 1 && to(page - 1)),
    h("span", { class: "muted" }, `Page ${number(page)} of ${number(pages)}`),
    link("Next", next_cursor && to(page + 1, next_cursor)),
    !self.light && link("Last", next_cursor && to(pages))); // a light node can pass over only so many
}
