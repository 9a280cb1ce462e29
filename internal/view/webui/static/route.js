// Keeps the page's state in the URL's fragment, as #/view?name=value.

/** @typedef {Record<string, string | undefined>} Params */

/** @type {() => {view: string, params: Params}} */
export function currentRoute() {
  const [, view, query] = location.hash.match(/^(?:#\/?)?([^?]*)\??(.*)$/s);
  return { view, params: Object.fromEntries(new URLSearchParams(query)) };
}

/** @type {(view: string, params?: Params) => string} */
export function href(view, params = {}) {
  const query = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value)));
  return `#/${view}${query && "?"}${query}`;
}

/** The first page of the list, with these filters added to those in force. @type {(params: Params, changes?: Params) => string} */
export const listHref = (params, changes) => href("", { ...params, cursor: "", page: "", ...changes });

/** Changes parameters without a new history entry, as typing should. @type {(changes: Params) => void} */
export function amend(changes) {
  const { view, params } = currentRoute();
  history.replaceState(history.state, "", href(view, { ...params, ...changes }));
}
