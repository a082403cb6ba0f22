// The message being written. Each conversation has its own draft, which outlasts a reload.

import * as attachments from "./attachments.js";
import { byId } from "./dom.js";
import * as saved from "./saved.js";

const box = byId("draft");
const EMPTY = { text: "", files: [] };
let [thread, isBusy] = [null, true];

const draftOf = (id) => saved.get(`draft ${id}`) ?? EMPTY;
const isEmpty = ({ text, files }) => !text.trim() && files.length === 0;
const written = () => ({ text: box.value, files: attachments.ready() });

function store(id, draft) {
  if (isEmpty(draft)) saved.remove(`draft ${id}`);
  else saved.set(`draft ${id}`, draft);
}

export function update() {
  if (thread) store(thread, written());
  byId("send").disabled = isBusy || attachments.isUploading() || isEmpty(written());
  box.style.height = "auto";
  if (box.value) box.style.height = `${box.scrollHeight}px`;
}

function show({ text, files }) {
  box.value = text;
  attachments.show(files);
  update();
}

export function open(id) {
  if (id !== thread) show(draftOf((thread = id)));
}

export function setBusy(busy) {
  isBusy = busy;
  update();
}

/** Puts a message that did not arrive ahead of whatever has been written since. */
export function putBack(id, { text, files }) {
  const since = draftOf(id);
  const draft = { text: [text, since.text].filter(Boolean).join("\n\n"), files: [...files, ...since.files] };
  if (id === thread) show(draft);
  else store(id, draft);
}

export function discard(id) {
  attachments.discard(draftOf(id).files);
  if (id === thread) show(EMPTY);
  else store(id, EMPTY);
}

export const allFiles = () =>
  saved.names().flatMap((name) => (name.startsWith("draft ") ? saved.get(name).files : []));

/** Calls `send` with each message's text and its draft, if `maySend` agrees. */
export function listen(maySend, send) {
  box.addEventListener("input", update);
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    byId("send").click();
  });
  byId("composer").addEventListener("submit", (event) => {
    event.preventDefault();
    if (!maySend()) return;
    const draft = written();
    show(EMPTY);
    send([draft.text.trim(), ...draft.files.map((file) => file.text)].filter(Boolean).join("\n\n"), draft);
  });
}
