// Inputs for a JSON Schema. They check what a browser can, and the server has the last word.

import { element, parseJson } from "./dom.js";

const MAX_DEPTH = 3;
const YES_OR_NO = [["Yes", true], ["No", false]];
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** Looks through a reference and through "or null". */
function simplify(given, root) {
  const follow = ({ $ref, ...schema }) => {
    const [, group, name] = typeof $ref === "string" ? $ref.split("/") : [];
    return { ...root[group]?.[name], ...schema };
  };
  const { anyOf, ...outer } = follow(given ?? {});
  const forms = anyOf?.filter((form) => form.type !== "null") ?? [];
  const schema = forms.length === 1 ? { ...follow(forms[0]), ...outer } : { ...outer, anyOf };
  const types = [schema.type].flat();
  const [type, other] = types.filter((type) => type !== "null");
  const isNullable = types.includes("null") || forms.length < anyOf?.length;
  return { ...schema, type: other ? undefined : type, isNullable };
}

/** The pairs of label and value, if the schema allows only a list of values. */
function choicesOf(schema) {
  const valuesOf = (form) => form.enum ?? (form.const === undefined ? undefined : [form.const]);
  const lists = (schema.oneOf ?? schema.anyOf ?? [schema]).map(valuesOf);
  if (!lists.every(Boolean)) return schema.type === "boolean" ? YES_OR_NO : null;
  return lists.flat().filter((value) => value !== null).map((value) => [asText(value), value]);
}

/** A box to tick for each choice. It has a `value`, as an input does. */
function ticksFor(choices) {
  const boxes = choices.map(() => element("input", { type: "checkbox" }));
  const input = element("div", { class: "ticks" }, ...boxes.map((box, at) => element("label", {}, box, choices[at][0])));
  Object.defineProperty(input, "value", {
    get: () => boxes.flatMap((box, at) => (box.checked ? at : [])).join(),
    set: (ticked) => ticked.forEach((isTicked, at) => (boxes[at].checked = isTicked)),
  });
  input.setCustomValidity = () => {};
  const write = (values) => choices.map(([, choice]) => [values].flat().map(asText).includes(asText(choice)));
  return { input, write, parse: (ticked) => ticked.split(",").map((at) => choices[at][1]) };
}

/** An input for a list of choices, texts or numbers. */
function listFor(items) {
  if (choicesOf(items)?.length) return ticksFor(choicesOf(items));
  if (!["string", "integer", "number"].includes(items.type)) return null;
  const parseLine = items.type === "string" ? (line) => line : parseJson;
  return {
    input: element("textarea", { dir: "auto", placeholder: "One on each line" }),
    write: (values) => [values].flat().map(asText).join("\n"),
    parse: (text) => text.split("\n").filter((line) => line.trim()).map(parseLine),
  };
}

/** An input, and how its text and a value turn into each other. */
function inputFor(schema, root) {
  const list = schema.type === "array" && listFor(simplify(schema.items, root));
  if (list) return list;
  const choices = choicesOf(schema);
  if (choices) {
    const options = choices.map(([text], index) => element("option", { value: index }, text));
    return {
      input: element("select", {}, element("option", { value: "" }, "Choose…"), ...options),
      write: (value) => choices.findIndex(([, choice]) => asText(choice) === asText(value)),
      parse: (index) => choices[index][1],
    };
  }
  if (schema.type === "integer" || schema.type === "number") {
    const step = schema.type === "integer" ? 1 : "any";
    const parse = (text) => (/^-?\d+$/.test(text) ? parseJson(String(BigInt(text))) : Number(text));
    return { input: element("input", { type: "number", step }), write: asText, parse };
  }
  if (schema.type === "string") {
    return { input: element("textarea", { dir: "auto" }), write: asText, parse: (text) => text };
  }
  const input = element("textarea", { class: "json", placeholder: "JSON", spellcheck: false });
  return { input, write: (value) => JSON.stringify(value, null, 2), parse: parseJson };
}

/** `read` gives undefined for an input that is left out. An untouched one gives `initial` as it is. */
function field(name, schema, root, isRequired, initial) {
  const { input, write, parse } = inputFor(schema, root);
  if (initial !== undefined && initial !== null) input.value = write(initial);
  const untouched = input.value;
  const read = () => {
    input.setCustomValidity("");
    if (initial !== undefined && input.value === untouched) return initial;
    if (input.value === "") {
      if (!isRequired) return undefined;
      if (schema.isNullable) return null;
      if (schema.type === "array") return [];
      if (schema.type === "string" && initial !== undefined) return "";
      return void input.setCustomValidity("This needs a value.");
    }
    try {
      return parse(input.value);
    } catch (error) {
      return void input.setCustomValidity(`This cannot be read: ${error.message}`);
    }
  };
  const hint = schema.description && element("small", {}, schema.description);
  return { node: input.matches("div") ? group(name, input, hint) : element("label", {}, element("span", {}, name), input, hint), read };
}

const group = (name, ...parts) => element("div", { role: "group", "aria-label": name }, element("span", {}, name), ...parts);
const hasFields = (schema) => schema.type === "object" && schema.properties && !schema.oneOf && !schema.anyOf;

/** A field for each of `names`. `read` gives `initial` with their values in it. */
export function objectFields(schema, root, names, initial = {}, depth = 0) {
  const given = new Map(Object.entries(initial));
  const fields = names.map((name) => {
    const own = simplify(schema.properties[name], root);
    const isRequired = schema.required?.includes(name);
    // An object that may be left out needs one input, which can be empty.
    if (!hasFields(own) || !isRequired || own.isNullable || depth === MAX_DEPTH) return field(name, own, root, isRequired, given.get(name));
    const inner = objectFields(own, root, Object.keys(own.properties), given.get(name) ?? {}, depth + 1);
    return { node: group(name, inner.node), read: inner.read };
  });
  const read = () => Object.fromEntries([...given, ...fields.map(({ read }, at) => [names[at], read()])]);
  return { node: element("div", { class: "fields" }, ...fields.map(({ node }) => node)), read };
}

/** The fields for a question's answer. */
export function answerFields(root) {
  const schema = simplify(root, root);
  if (hasFields(schema)) return objectFields(schema, root, Object.keys(schema.properties));
  const { node, read } = field("Answer", schema, root, true);
  return { node: element("div", { class: "fields" }, node), read };
}
