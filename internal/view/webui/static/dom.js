// Builds elements, and updates a live tree in place. Strings only ever become text nodes.

/**
 * @typedef {Node | string | number | false | null | undefined | Child[]} Child
 * @typedef {(tag: string, attributes: Record<string, unknown>, ...children: Child[]) => Element} Builder
 */

/** The width at which the style sheets, too, turn to one column. */
export const narrowScreen = matchMedia("(max-width: 46rem)");

/** @type {Builder} */
export const h = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

/** @type {Builder} */
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {(id: string) => HTMLElement | null} */
export const byId = (id) => document.getElementById(id);

// fill leaves out what is absent, so that a view can write `condition && part`.
function fill(element, attributes, children) {
  const present = (value) => value !== undefined && value !== null && value !== false;
  for (const [name, value] of Object.entries(attributes)) {
    if (present(value)) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (present(child) && child !== "") element.append(child);
  }
  return element;
}

/**
 * Makes parent's children look like wanted. It keeps the elements that it can, matched by
 * data-key, so that focus, selection, scroll and half-typed text outlive a live update.
 * @type {(parent: Element, ...wanted: Child[]) => void}
 */
export function patch(parent, ...wanted) {
  const focused = document.activeElement;
  patchChildren(parent, [...h("div", {}, wanted).childNodes]);
  // Moving an element blurs it.
  if (focused?.isConnected && document.activeElement !== focused) focused.focus({ preventScroll: true });
}

function patchChildren(parent, wanted) {
  const spare = keyed(parent.childNodes);
  const next = [...keyed(wanted)].map(([key, node]) => {
    const old = spare.get(key);
    spare.delete(key);
    return old ? patchNode(old, node) : node;
  });
  for (const node of spare.values()) node.remove();
  let cursor = parent.firstChild;
  for (const node of next) {
    if (node === cursor) cursor = cursor.nextSibling;
    else parent.insertBefore(node, cursor);
  }
}

// keyed names each node by its tag, its key or else its class, and its place among its like.
function keyed(nodes) {
  const counts = new Map();
  return new Map([...nodes].map((node) => {
    const kind = `${node.nodeName} ${node.dataset?.key ?? node.classList?.[0] ?? ""}`;
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
    return [`${counts.get(kind)} ${kind}`, node];
  }));
}

function patchNode(old, wanted) {
  if (old.isEqualNode(wanted)) return old;
  if (old.nodeType === Node.TEXT_NODE) {
    old.data = wanted.data;
    return old;
  }
  for (const name of old.getAttributeNames()) {
    const setByUser = name === "open";
    if (!setByUser && !wanted.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patchChildren(old, [...wanted.childNodes]);
  return old;
}
