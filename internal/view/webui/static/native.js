// How an MCP tool or an A2A agent is called, from its native description.
import { skillPath } from "./api.js";
import { h } from "./dom.js";
import { badge, code, copyable, facts, prose, section, theirs } from "./parts.js";
import { entriesOf, listOf, objectOf, textOf } from "./untyped.js";

const toolHints = { readOnlyHint: "read-only", destructiveHint: "destructive", idempotentHint: "idempotent", openWorldHint: "open world" };

const objects = (value) => listOf(value).map(objectOf);
const name = (value) => code(textOf(value));
const line = (...parts) => h("p", { class: "scope" }, parts);

// needs names the headers, variables or arguments that a caller supplies, and the values that are given.
const needs = (label, list) => objects(list).length > 0 && line(h("span", { class: "muted" }, label), objects(list).map(need));

function need(item) {
  const words = [item.name ?? item.valueHint, item.value ?? item.default].map(textOf).filter(Boolean);
  const choices = listOf(item.choices).map(textOf);
  return [code(words.join(" ")), choices.length > 0 && badge(choices.join(" or ")), item.isRequired === true && badge("required")];
}

const variablesOf = (remote) => entriesOf(remote.variables).map(([name, variable]) => ({ ...objectOf(variable), name }));

/** @type {(skill: import("./api.js").Skill, native: object) => Element} */
export const howToCall = (skill, native) =>
  section(skill.callable ? "Its server" : "How to call it", native.protocol === "mcp" ? mcp(skill, native) : a2a(skill, native));

function mcp({ callable }, { server, tool }) {
  const remotes = objects(server.remotes).map((remote) =>
    [line(name(remote.url), badge(textOf(remote.type))), needs("Variables", variablesOf(remote)), needs("Headers", remote.headers)]);
  const packages = objects(server.packages).map((p) => [
    line(name(p.identifier), name(p.version), badge(textOf(p.registryType))),
    needs("Runtime arguments", p.runtimeArguments), needs("Arguments", p.packageArguments), needs("Variables", p.environmentVariables),
  ]);
  const claims = Object.entries(toolHints).filter(([key]) => tool?.annotations?.[key] === true).map(([, label]) => badge(label));
  let reach = "The server is a command that only its own host can start. With an MCP client there,";
  if (packages.length > 0) reach = "Run your own copy of the server’s package. With an MCP client,";
  if (remotes.length > 0) reach = "Connect an MCP client to the server, and";
  return [
    !callable && h("p", {}, reach, tool ? [" send ", code("tools/call"), " with the tool’s name and its inputs."] : [" send ", code("tools/list"), " to learn its tools."]),
    facts(
      ["Tool", tool && copyable(textOf(tool.name), "the tool’s name", "inline")],
      ["Server", name(server.name)],
      ["Reached at", remotes],
      ["Package", packages],
      ["Said to be", claims.length > 0 && line(claims)]),
  ];
}

function a2a(skill, { card, skill: id }) {
  // Cards before version 1.0 have one interface at the top, and the rest under another name.
  const interfaces = [card, ...objects(card.supportedInterfaces), ...objects(card.additionalInterfaces)].filter(({ url }) => textOf(url));
  const described = objects(card.skills).find((s) => s.id === id);
  return [
    !skill.callable && h("p", {}, "Give an A2A client the agent’s card, which its native description has, and send it a message."),
    facts(
      ["Card", !skill.publisher.out_of_reach && copyable(new URL(`${skillPath(skill)}/.well-known/agent-card.json`, location.href).href, "the card’s URL", "inline")],
      ["Agent", textOf(card.name) && theirs(card.name)],
      ["Skill", name(id)],
      ["Reached at", interfaces.map((i) => line(name(i.url), badge(textOf(i.protocolBinding ?? i.transport ?? i.preferredTransport) || "JSONRPC")))],
      ["Examples", listOf(described?.examples).map((example) => prose(textOf(example)))]),
  ];
}
