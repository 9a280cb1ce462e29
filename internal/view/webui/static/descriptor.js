// The parts of a skill's page that come from its descriptor.
import { h } from "./dom.js";
import { count, number } from "./format.js";
import { externalLink, facts, section, theirs } from "./parts.js";

const authNames = { none: "None", api_key: "API key", oauth2: "OAuth 2.0", custom: "Custom" };

const code = (text) => text && h("code", {}, text);
const prose = (text) => text && h("p", { class: "prose", dir: "auto" }, text);

const folded = (label, value) => value !== undefined &&
  h("details", {}, h("summary", {}, label), h("pre", { tabindex: 0 }, JSON.stringify(value, null, 2)));

export const descriptorSections = ({ inputs, output, auth, endpoint }) => [
  section("Inputs", inputs.length > 0 ? parameters(inputs) : h("p", { class: "muted" }, "It takes none.")),
  section("Output", facts(["Content type", code(output.content_type)], ["About", prose(output.description)]), folded("Schema", output.schema)),
  section("Authentication", authentication(auth)),
  section("Endpoint", call(endpoint)),
];

const parameters = (list) =>
  h("ul", { class: "parameters" }, list.map((p) =>
    h("li", {},
      h("div", { class: "signature" },
        h("code", {}, theirs(p.name)), h("span", { class: "muted" }, p.type), p.required && h("span", { class: "badge" }, "required")),
      h("div", {},
        prose(p.description),
        p.default !== undefined && h("p", { class: "muted" }, "Default: ", code(JSON.stringify(p.default))),
        folded("Schema", p.schema)))));

function authentication({ type, description, header, oauth2, custom }) {
  const scopes = Object.entries(oauth2?.scopes ?? {}).map(([name, about]) => h("p", { class: "scope" }, code(name), theirs(about)));
  return [
    facts(
      ["Method", authNames[type]],
      ["About", prose(description)],
      ["Header", code(header)],
      ["Authorize at", oauth2 && externalLink(oauth2.authorization_url)],
      ["Token URL", code(oauth2?.token_url)],
      ["Scopes", scopes.length > 0 && scopes],
      ["Instructions", prose(custom?.instructions)]),
    custom?.parameters?.length > 0 && parameters(custom.parameters),
  ];
}

// An endpoint is for calling, not for visiting, so it is no link.
const call = ({ method, url, content_type, status_url, result_url, timeout_ms, retry }) =>
  facts(
    ["Request", code(`${method} ${url}`)],
    ["Content type", code(content_type)],
    ["Status", code(status_url)],
    ["Result", code(result_url)],
    ["Timeout", timeout_ms && `${number(timeout_ms)} ms`],
    ["Retry", retry && `${count(retry.max_attempts, "attempt")}, with ${number(retry.backoff_ms)} ms of backoff`]);
