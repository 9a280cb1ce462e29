// Reads JSON that a peer wrote and no schema has checked. A value of the wrong type reads as empty.

/** @type {(value: unknown) => string} */
export const textOf = (value) => (typeof value === "string" ? value : "");

/** @type {(value: unknown) => unknown[]} */
export const listOf = (value) => (Array.isArray(value) ? value : []);

/** @type {(value: unknown) => Record<string, unknown>} */
export const objectOf = (value) => (value instanceof Object && !Array.isArray(value) ? value : {});

/** @type {(value: unknown) => [string, unknown][]} */
export const entriesOf = (value) => Object.entries(objectOf(value));
