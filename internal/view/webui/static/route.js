// Keeps the page's state in the URL's fragment, as #/view?name=value.

export function currentRoute() {
  const [, view, query] = location.hash.match(/^(?:#\/?)?([^?]*)\??(.*)$/s);
  return { view, params: Object.fromEntries(new URLSearchParams(query)) };
}

export function href(view, params = {}) {
  const query = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value)));
  return `#/${view}${query && "?"}${query}`;
}

// amend changes parameters without a new history entry, as typing should.
export function amend(changes) {
  const { view, params } = currentRoute();
  history.replaceState(history.state, "", href(view, { ...params, ...changes }));
}

// shown is how many rows the URL asks for.
export const pageSize = 50;
export const shown = (params) => Math.max(pageSize, Number.parseInt(params.show, 10) || 0);
