// The message being written, and the files that go with it.

import * as api from "./api.js";
import { announce, button, byId, element } from "./dom.js";

const draft = byId("draft");
/** An attachment has no `text` until the server has taken it. */
let attachments = [];
let isBusy = true;

function update() {
  const chip = (file) =>
    element(
      "li",
      {},
      element("span", {}, file.text === undefined ? `Uploading ${file.name}…` : file.name),
      button("×", { "aria-label": `Leave out ${file.name}` }, () => {
        drop(file);
        draft.focus();
      }),
    );
  byId("attachments").replaceChildren(...attachments.map(chip));
  const isUploading = attachments.some((file) => file.text === undefined);
  const isEmpty = !draft.value.trim() && attachments.length === 0;
  byId("send").disabled = isBusy || isUploading || isEmpty;
  draft.style.height = "auto";
  if (draft.value) draft.style.height = `${draft.scrollHeight}px`;
}

function drop(file) {
  attachments = attachments.filter((other) => other !== file);
  update();
}

async function attach(file, limit) {
  if (file.size > limit) {
    throw new Error(`${file.name} is over the limit of ${limit.toLocaleString()} bytes.`);
  }
  const attachment = { name: file.name };
  attachments.push(attachment);
  update();
  try {
    attachment.text = (await api.upload(file)).text;
  } catch (error) {
    drop(attachment);
    throw error;
  }
  announce(`${file.name} is attached.`);
  update();
}

export function setBusy(busy) {
  isBusy = busy;
  update();
}

export function allowFiles(limit, onError) {
  const picker = byId("file");
  byId("attach").hidden = !limit;
  byId("attach").onclick = () => picker.click();
  picker.onchange = () => {
    for (const file of picker.files) attach(file, limit).catch(onError);
    picker.value = "";
    draft.focus();
  };
}

/** Calls `send` with each message, and with a function that puts it back if it did not arrive. */
export function listen(send) {
  draft.addEventListener("input", update);
  draft.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    byId("send").click();
  });
  byId("composer").addEventListener("submit", (event) => {
    event.preventDefault();
    const [written, files] = [draft.value.trim(), attachments];
    [draft.value, attachments] = ["", []];
    draft.focus();
    send([written, ...files.map((file) => file.text)].filter(Boolean).join("\n\n"), () => {
      draft.value = [written, draft.value].filter(Boolean).join("\n\n");
      attachments.unshift(...files);
      update();
    });
  });
}
