// Small pieces that several views share.
import { h } from "./dom.js";
import { clip, fromNow, typeLabel } from "./format.js";
import { listHref } from "./route.js";

/** @import { Child } from "./dom.js" */

/** Keeps a peer's right-to-left text from reordering ours. @type {(text: string) => Element} */
export const theirs = (text) => h("bdi", {}, text);

/** @type {(text?: string) => Child} */
export const code = (text) => text && h("code", {}, text);

/** @type {(text?: string) => Child} */
export const prose = (text) => text && h("p", { class: "prose", dir: "auto" }, text);

/** @type {(...text: Child[]) => Element} */
export const hint = (...text) => h("p", { class: "muted" }, text);

/** @type {(text: string, kind?: string) => Element} */
export const badge = (text, kind = "") => h("span", { class: `badge ${kind}` }, text);

/** @type {(time: string | number) => Element} */
export function moment(time) {
  const date = new Date(time);
  return h("time", { datetime: date.toISOString(), title: date.toLocaleString() }, fromNow(date));
}

/** Makes a link only of an http or https URL. Anything else stays text. @type {(text: string) => Element} */
export function externalLink(text) {
  if (!/^https?:\/\//i.test(text) || !URL.canParse(text)) return h("span", { class: "url" }, text);
  const url = new URL(text).href; // shown as the browser reads it, so that it cannot pose as another
  return h("a", { class: "url", href: url, rel: "noopener noreferrer nofollow", target: "_blank" }, url);
}

/** @type {(type: string) => Element} */
export const dot = (type) => h("span", { class: `dot ${type}`, "aria-hidden": "true" });

/** @type {(type: string) => Element} */
export const typeMark = (type) => h("span", { class: "type" }, dot(type), typeLabel(type));

const protocols = new Map([["mcp", "MCP"], ["a2a", "A2A"], ["agent-skills", "Agent Skill"]]);

/** What sets a skill apart from a public one that anyone can call over HTTP. @type {(skill: import("./api.js").Skill) => Child} */
export const skillBadges = ({ access, native, host_only, mirrored, callable, read_only, destructive }) => [
  native && badge(protocols.get(native) ?? native),
  access !== "public" && badge(access, access),
  callable ? badge("callable", "callable") : host_only && badge("host only", "caution"),
  read_only && badge("read-only"),
  destructive && badge("destructive", "caution"),
  mirrored && badge("mirrored"),
];

/** The tag goes as it is written, since only the node knows how it folds case. @type {(tag: string, params?: object) => Element} */
export const tagLink = (tag, params) =>
  h("a", { class: "tag", href: listHref(params, { tag }), "data-key": tag }, theirs(clip(tag, 32)));

/** A button for one of the actions in actions.js. @type {(action: string, label: string, className?: string) => Element} */
export const button = (action, label, className) => h("button", { type: "button", class: className, "data-action": action }, label);

/** @type {(text: Child, what: string, className?: "block" | "inline") => Element} */
export const copyable = (text, what, className = "block") =>
  h("div", { class: `copyable ${className}` },
    h("code", {}, text),
    h("button", { type: "button", "data-action": "copy", "aria-label": `Copy ${what}` }, "Copy"));

/** @type {(title: string, ...children: Child[]) => Element} */
export const section = (title, ...children) =>
  h("section", { class: "section", "data-key": title }, h("h2", {}, title), children);

/** Lists the pairs that have a value. @type {(...pairs: [term: string, value: Child][]) => Element} */
export const facts = (...pairs) =>
  h("dl", { class: "facts" },
    pairs.filter(([, value]) => value && value.length !== 0).map(([term, value]) =>
      h("div", { "data-key": term }, h("dt", {}, term), h("dd", {}, value))));

/** @type {(label: string, value: unknown) => Child} */
export const foldedJSON = (label, value) => value !== undefined &&
  h("details", {}, h("summary", {}, label), h("pre", { tabindex: 0 }, JSON.stringify(value, null, 2)));

/** @type {(title: string, ...children: Child[]) => Element} */
export const message = (title, ...children) =>
  h("div", { class: "message" }, h("h2", {}, title), children);

/** It shows the URL's q, and writes to it as it is typed in. @type {(label: string) => Element} */
export const searchBox = (label) =>
  h("div", { class: "search", role: "search" },
    h("input", {
      id: "search", type: "search", placeholder: label, "aria-label": label,
      autocomplete: "off", autocapitalize: "off", spellcheck: "false", "aria-keyshortcuts": "/",
    }),
    h("kbd", { "aria-hidden": "true" }, "/"));
