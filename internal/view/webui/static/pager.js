// The links from one page of the list to others. Each page is fetched by its cursor, so the last costs what the first does.
import { h } from "./dom.js";
import { number } from "./format.js";
import { href, listHref } from "./route.js";

export const pageSize = 50;

// A cursor leads only forwards, so the tab remembers which page led to which.
const keyOf = (link) => `skillnode page before ${location.pathname}${link}`;

/** @type {(next: Element) => void} */
export const rememberWayBack = (next) => sessionStorage.setItem(keyOf(next.getAttribute("href")), next.parentElement.dataset.page);

/** @type {(found: import("./api.js").Found, params: import("./route.js").Params) => import("./dom.js").Child} */
export function pager({ total, next_cursor }, params) {
  const { cursor } = params;
  if (!cursor && !next_cursor) return null;
  const pages = Math.max(1, Math.ceil(total / pageSize));
  const page = cursor ? Math.min(pages, Math.max(2, Number.parseInt(params.page, 10) || 0)) : 1;
  const here = href("", params);
  const next = next_cursor && listHref(params, { cursor: next_cursor, page: String(page + 1) });
  const link = (label, to, action) =>
    h("a", { class: "step", "data-key": label, href: to, "data-action": to && action, "aria-disabled": !to && "true" }, label);
  return h("nav", { class: "pager", "data-page": here, "aria-label": "Pages" },
    link("First", cursor && listHref(params)),
    link("Previous", sessionStorage.getItem(keyOf(here))),
    h("span", { class: "muted" }, `Page ${number(page)} of ${number(pages)}`),
    link("Next", next, "next"));
}
