// Shows a JSON Schema as nested fields and rules. It is a peer's, so any part of it may be of any type.
import { h } from "./dom.js";
import { badge, code, hint, prose, theirs } from "./parts.js";
import { entriesOf, listOf, objectOf, textOf } from "./untyped.js";

/** @import { Child } from "./dom.js" */

// A few references can stand for millions of fields, so each part that is read costs its size and a little more.
const allowance = 2_000_000;
const costOfPart = 1000;
const maxTrail = 24;

// Keywords whose value is data, and how each reads.
const bounds = {
  const: "always", default: "default", format: "format", pattern: "matches",
  minimum: "at least", exclusiveMinimum: "above", maximum: "at most", exclusiveMaximum: "below", multipleOf: "a multiple of",
  minLength: "min length", maxLength: "max length", minItems: "min items", maxItems: "max items", uniqueItems: "unique items",
  minProperties: "min fields", maxProperties: "max fields", deprecated: "deprecated",
};

// Keywords whose value is a schema, or a list of them.
const rules = {
  oneOf: "Exactly one of", anyOf: "At least one of", allOf: "All of", not: "Not", if: "If", then: "Then", else: "Otherwise",
  prefixItems: "Items, in order", items: "Each item", contains: "Some item", additionalProperties: "Any other field",
};

const literal = (value) => code(JSON.stringify(value));
const series = (parts) => parts.map((part, i) => [i > 0 && ", ", part]);

/** Makes the parts of one page, within one allowance. */
export class SchemaReader {
  #left = allowance;

  /** A descriptor's parameters. Where the tool's own schema has one, that says more. @type {(list: object[], whole?: object) => Child} */
  parameters(list, whole = {}) {
    const originals = new Map(entriesOf(whole.properties));
    const fields = list.map(({ name, required, schema, ...own }) => {
      if (originals.has(name)) return this.#field(name, required, originals.get(name), [whole]);
      const given = Object.entries(own).filter(([keyword, value]) => value !== "" && !(keyword === "type" && objectOf(schema).type));
      return this.#field(name, required, { ...objectOf(schema), ...Object.fromEntries(given) }, [schema]);
    });
    return h("ul", { class: "fields" }, fields);
  }

  /** What a schema says, beyond its type. It is empty if that is nothing. @type {(schema: unknown, root?: unknown) => Child[]} */
  details(schema, root = schema) {
    return schema ? this.#details(this.#resolve(schema, [root])) : [];
  }

  #field(name, required, schema, trail) {
    const part = this.#resolve(schema, trail);
    return h("li", {},
      h("div", { class: "signature" },
        h("code", {}, theirs(name)), h("span", { class: "muted" }, this.#typeOf(part)), required && badge("required")),
      this.#details(part));
  }

  #details({ keywords, trail, note }) {
    const required = new Set(listOf(keywords.required).map(textOf));
    const fields = entriesOf(keywords.properties);
    const elsewhere = [...required.difference(new Map(fields))];
    const limits = [
      Array.isArray(keywords.enum) && ["one of ", series(keywords.enum.map(literal))],
      ...Object.entries(bounds).map(([keyword, label]) => keyword in keywords && [label, " ", literal(keywords[keyword])]),
      elsewhere.length > 0 && ["requires ", series(elsewhere.map(code))],
      ...entriesOf(keywords.dependentRequired).map(([name, others]) => [code(name), " requires ", series(listOf(others).map(textOf).map(code))]),
    ].filter(Boolean);
    return [
      prose(textOf(keywords.description)),
      note && hint(note),
      limits.length > 0 && h("p", { class: "limits" }, limits.map((limit) => h("span", {}, limit))),
      fields.length > 0 && h("ul", { class: "fields" }, fields.map(([name, field]) => this.#field(name, required.has(name), field, trail))),
      ...Object.entries(rules).map(([keyword, label]) => this.#rule(label, keywords[keyword], trail)),
      ...entriesOf(keywords.dependentSchemas).map(([name, schema]) => this.#rule(["With ", code(name)], schema, trail)),
    ].filter(Boolean);
  }

  #rule(label, value, trail) {
    const choices = [value].flat().filter((schema) => entriesOf(schema).length > 0).map((schema) => {
      const part = this.#resolve(schema, trail);
      const type = value === schema && label === rules.items ? "" : this.#typeOf(part); // the array's own type says it
      return [type && h("span", { class: "muted" }, type), ...this.#details(part)].filter(Boolean);
    });
    return choices.flat().length > 0 && h("div", { class: "rule" },
      h("p", { class: "muted" }, label),
      h("ul", { class: "choices" }, choices.map((choice) => h("li", {}, choice))));
  }

  #typeOf({ keywords: { type, items }, trail }) {
    const names = (value) => [value].flat().map(textOf).filter(Boolean).join(" or ");
    const ofItems = type === "array" && names(this.#resolve(items, trail).keywords.type);
    return ofItems ? `array of ${ofItems}` : names(type);
  }

  // The trail has the root, in which references are looked up, and then all that led here.
  #resolve(schema, trail) {
    if (this.#left <= 0 || trail.length > maxTrail) return { keywords: {}, trail, note: "More is under “As published”." };
    const { $ref, ...keywords } = objectOf(schema);
    this.#left -= costOfPart + JSON.stringify(keywords).length;
    const here = { keywords, trail: [...trail, schema] };
    if (!textOf($ref)) return here;
    const [origin, ...names] = $ref.split("/").map((name) => name.replaceAll("~1", "/").replaceAll("~0", "~"));
    const target = origin === "#" && names.reduce((parent, name) => parent?.[name], trail[0]);
    if (!target) return { ...here, note: ["Defined at ", code($ref)] };
    if (trail.includes(target)) return { ...here, keywords: { type: target.type, ...keywords }, note: "It nests: the same fields as above." };
    const referred = this.#resolve(target, here.trail);
    return { ...referred, keywords: { ...referred.keywords, ...keywords } };
  }
}
