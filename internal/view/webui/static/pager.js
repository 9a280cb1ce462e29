// The links from one page of the list to others. Each page is fetched by its cursor, so the last costs what the first does.
import { h } from "./dom.js";
import { number } from "./format.js";
import { listHref } from "./route.js";

export const pageSize = 50;

// A cursor leads only forwards, so the tab remembers which page led to which.
const keyOf = (href) => `skillnode page before ${location.pathname}${href}`;

/** @type {(found: import("./api.js").Found, params: import("./route.js").Params) => import("./dom.js").Child} */
export function pager({ total, next_cursor }, params) {
  const { cursor } = params;
  if (!cursor && !next_cursor) return null;
  const pages = Math.max(1, Math.ceil(total / pageSize));
  const page = cursor ? Math.min(pages, Math.max(2, Number.parseInt(params.page, 10) || 0)) : 1;
  const here = listHref(params, { cursor, page: params.page });
  const next = next_cursor && listHref(params, { cursor: next_cursor, page: String(page + 1) });
  if (next) sessionStorage.setItem(keyOf(next), here);
  const link = (label, href) => h("a", { class: "step", "data-key": label, href, "aria-disabled": !href && "true" }, label);
  return h("nav", { class: "pager", "aria-label": "Pages" },
    link("First", cursor && listHref(params)),
    link("Previous", sessionStorage.getItem(keyOf(here))),
    h("span", { class: "muted" }, `Page ${number(page)} of ${number(pages)}`),
    link("Next", next));
}
