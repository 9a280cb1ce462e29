// The parts of a skill's page that come from its descriptor.
import { h } from "./dom.js";
import { count, number } from "./format.js";
import { code, copyable, externalLink, facts, hint, prose, section, theirs } from "./parts.js";
import { SchemaReader } from "./schema.js";
import { objectOf } from "./untyped.js";

const authNames = { none: "None", api_key: "API key", oauth2: "OAuth 2.0", custom: "Custom" };
const modeNames = new Map([["automated", "Automated"], ["human_in_the_loop", "Human in the loop: a person takes part, so an answer may be slow"]]);

/** @type {(descriptor: object, native?: object) => Element[]} */
export function descriptorSections(descriptor, native) {
  const { output, auth } = descriptor;
  const schemas = new SchemaReader();
  return [
    section("Endpoint", call(descriptor)),
    section("Inputs", inputs(descriptor, native, schemas)),
    section("Output",
      prose(output.description),
      facts(["Content type", code(output.content_type)]),
      h("div", { class: "schema" }, schemas.details(output.schema))),
    section("Authentication", authentication(auth, schemas)),
  ];
}

// A descriptor has no place for a rule across inputs, which only the tool's own schema has.
function inputs({ inputs }, native, schemas) {
  if (native?.protocol === "mcp" && !native.tool) return hint("Each of the server’s tools has its own.");
  const whole = objectOf(native?.tool?.inputSchema);
  const listed = inputs.length > 0 && schemas.parameters(inputs, whole);
  const across = native?.tool ? schemas.details({ ...whole, description: "", ...(listed && { properties: {}, required: [] }) }, whole) : [];
  if (!listed && across.length === 0) return hint("It takes none.");
  return h("div", { class: "schema" }, listed, listed && across.length > 0 && h("h3", {}, "Across inputs"), across);
}

function authentication({ type, description, header, oauth2, custom }, schemas) {
  const scopes = Object.entries(oauth2?.scopes ?? {}).map(([name, about]) => h("p", { class: "scope" }, code(name), theirs(about)));
  return [
    facts(
      ["Method", authNames[type]],
      ["About", prose(description)],
      ["Header", code(header)],
      ["Authorize at", oauth2 && externalLink(oauth2.authorization_url)],
      ["Token URL", code(oauth2?.token_url)],
      ["Scopes", scopes],
      ["Instructions", prose(custom?.instructions)]),
    custom?.parameters?.length > 0 && h("div", { class: "schema" }, schemas.parameters(custom.parameters)),
  ];
}

// An endpoint is for calling, not for visiting, so it is no link.
const call = ({ execution_mode, endpoint: { method, url, content_type, status_url, result_url, timeout_ms, retry } }) =>
  facts(
    ["URL", copyable(url, "the endpoint", "inline")],
    ["Method", /^https?:/i.test(url) && code(method)],
    ["Content type", code(content_type)],
    ["Execution", modeNames.get(execution_mode)],
    ["Status", code(status_url)],
    ["Result", code(result_url)],
    ["Timeout", timeout_ms && `${number(timeout_ms)} ms`],
    ["Retry", retry && `${count(retry.max_attempts, "attempt")}, with ${number(retry.backoff_ms)} ms of backoff`]);
