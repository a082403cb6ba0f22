// The files that go with the next message. Each has its own chip, which also says why it was refused.

import { request } from "./api.js";
import { announce, button, byId, element } from "./dom.js";

/** A file has a `text` once the server has taken it, or an `error`. */
let files = [];
let options = null;
/** The last request about each name. The next waits for it, so that a removal never overtakes an upload. */
const lastRequests = new Map();

const isReady = (file) => file.text !== undefined;
export const ready = () => files.filter(isReady).map(({ name, text }) => ({ name, text }));
export const isUploading = () => files.some((file) => !isReady(file) && !file.error);

function size(bytes) {
  const [unit, scale] = [["MB", 1 << 20], ["KB", 1 << 10]].find(([, scale]) => bytes >= scale) ?? ["bytes", 1];
  return `${(bytes / scale).toLocaleString([], { maximumFractionDigits: 1, roundingMode: "floor" })} ${unit}`;
}

function chip(file) {
  const words = file.error ?? (isReady(file) ? file.name : `Uploading ${file.name}…`);
  const label = file.error && !isReady(file) ? `Dismiss the note on ${file.name}` : `Remove ${file.name}`;
  const cross = button("×", { "aria-label": label }, () => remove(file));
  return element("li", file.error ? { class: "refused" } : {}, element("span", {}, words), cross);
}

function draw() {
  byId("attachments").replaceChildren(...files.map(chip));
}

function keep(kept) {
  files = kept;
  draw();
  options.onChange();
}

function send(name, details) {
  const earlier = lastRequests.get(name) ?? Promise.resolve();
  const sent = earlier.then(() => request(`uploads?name=${encodeURIComponent(name)}`, details));
  lastRequests.set(name, sent.catch(() => {}));
  return sent;
}

const removeFromServer = async ({ name }) => options?.removesUploads && send(name, { method: "DELETE" });

function report(file, words, error) {
  announce((file.error = words));
  keep(files);
  if (error?.needsToken) options.onNeedsToken(error);
}

async function remove(file) {
  keep(files.filter((other) => other !== file));
  byId("draft").focus();
  // One that is still uploading is removed when it has arrived.
  if (!isReady(file)) return;
  const shown = files;
  await removeFromServer(file).catch((error) => {
    if (files === shown) files = [...files, file];
    report(file, `${file.name} was not removed. ${error.message}`, error);
  });
}

async function attach(picked) {
  const [file, signIn] = [{ name: picked.name }, options];
  const refuse = (why, error) =>
    report(file, why.includes(file.name) ? why : `${file.name} was not attached. ${why}`, error);
  keep([...files, file]);
  const limit = options.maxUploadBytes;
  if (picked.size > limit) return refuse(`${file.name} is over the limit of ${size(limit)}.`);
  try {
    const response = await send(file.name, { method: "POST", type: picked.type, body: picked });
    file.text = (await response.json()).text;
  } catch (error) {
    return refuse(error.message, error);
  }
  if (files.includes(file)) {
    announce(`${file.name} is attached.`);
    keep(files.filter((other) => other === file || other.name !== file.name || !isReady(other)));
  } else if (options === signIn && !files.some(({ name }) => name === file.name)) {
    await discard([file]);
  }
}

/** Shows these files in place of the others. */
export function show(saved = []) {
  files = saved.map(({ name, text }) => ({ name, text }));
  draw();
}

/** Removes files that will never be sent. If the server cannot be reached, it keeps them. */
export async function discard(unsent = ready()) {
  await Promise.allSettled(unsent.map(removeFromServer));
}

export function allow({ maxUploadBytes, removesUploads }, onChange, onNeedsToken) {
  options = { maxUploadBytes, removesUploads, onChange, onNeedsToken };
  const picker = byId("file");
  byId("attach").hidden = !maxUploadBytes;
  byId("attach").onclick = () => picker.click();
  picker.onchange = () => {
    // Earlier refusals give way to this attempt.
    files = files.filter((file) => isReady(file) || !file.error);
    for (const file of picker.files) attach(file);
    picker.value = "";
    byId("draft").focus();
  };
}
