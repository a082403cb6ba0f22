// Elements are built from strings as text nodes, so nothing that a model writes becomes markup.

export const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter(Boolean));
  return node;
}

export const element = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const shape = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function button(text, attributes, onClick) {
  const node = element("button", { type: "button", ...attributes }, text);
  node.addEventListener("click", onClick);
  return node;
}

/** Tells a screen reader, which would stumble over text that is still streaming. */
export function announce(text) {
  byId("announcer").textContent = text;
}

export function duration(ms) {
  if (ms < 1) return "<1 ms";
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}

/** Keeps the digits of an id that is too large for a JavaScript number. */
export const parseJson = (text) =>
  JSON.parse(text, (_, value, context) =>
    Math.abs(typeof value === "number" ? value : 0) > Number.MAX_SAFE_INTEGER && JSON.rawJSON
      ? JSON.rawJSON(context.source)
      : value,
  );

/** Indents a value, and spells out the characters that would hide or reorder part of it. */
export const formatJson = (value) =>
  JSON.stringify(value, null, 2).replace(
    /[\p{Cf}\u2028\u2029]/gu,
    (hidden) => `\\u{${hidden.codePointAt(0).toString(16)}}`,
  );
