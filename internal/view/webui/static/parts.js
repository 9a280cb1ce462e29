// Small pieces that several views share.
import { h } from "./dom.js";
import { clip, number, typeLabel } from "./format.js";
import { href, pageSize } from "./route.js";

// bdi keeps a peer's right-to-left text from reordering ours.
export const theirs = (text) => h("bdi", {}, text);

// externalLink makes a link only of an http or https URL. Anything else stays text.
export function externalLink(text) {
  if (!/^https?:\/\//i.test(text) || !URL.canParse(text)) return h("span", { class: "url" }, text);
  const url = new URL(text).href; // shown as the browser reads it, so that it cannot pose as another
  return h("a", { class: "url", href: url, rel: "noopener noreferrer nofollow", target: "_blank" }, url);
}

export const dot = (type) => h("span", { class: `dot ${type}`, "aria-hidden": "true" });

export const typeMark = (type) => h("span", { class: "type" }, dot(type), typeLabel(type));

export const accessMark = (access) => access !== "public" && h("span", { class: `badge ${access}` }, access);

export const tagLink = (tag) =>
  h("a", { class: "tag", href: href("", { tag: tag.toLowerCase() }), "data-key": tag }, theirs(clip(tag, 32)));

export const copyable = (text, what) =>
  h("div", { class: "copyable" },
    h("code", {}, text),
    h("button", { type: "button", "data-action": "copy", "aria-label": `Copy ${what}` }, "Copy"));

export const section = (title, ...children) =>
  h("section", { class: "section", "data-key": title }, h("h2", {}, title), children);

// facts lists the [term, value] pairs that have a value.
export const facts = (...pairs) =>
  h("dl", { class: "facts" },
    pairs.filter(([, value]) => value).map(([term, value]) =>
      h("div", { "data-key": term }, h("dt", {}, term), h("dd", {}, value))));

export const message = (title, ...children) =>
  h("div", { class: "message" }, h("h2", {}, title), children);

// searchBox writes to the URL's q as it is typed in; see actions.js.
export const searchBox = (label, text) =>
  h("div", { class: "search", role: "search" },
    h("input", {
      id: "search", type: "search", value: text ?? "", placeholder: label, "aria-label": label,
      maxlength: 256, autocomplete: "off", autocapitalize: "off", spellcheck: "false", "aria-keyshortcuts": "/",
    }),
    h("kbd", { "aria-hidden": "true" }, "/"));

export const showMore = (shown, total) =>
  shown < total && h("div", { class: "more" },
    h("button", { type: "button", "data-action": "more" }, `Show ${Math.min(pageSize, total - shown)} more`),
    h("span", { class: "muted" }, `${number(shown)} of ${number(total)}`));
