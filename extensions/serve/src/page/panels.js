// The application's own texts, such as a record, each behind a button in the header.

import { request } from "./api.js";
import { button, byId, element } from "./dom.js";
import { markdown } from "./markdown.js";

let dialog = null;

export function close() {
  dialog?.close();
  dialog?.remove();
}

async function open({ title, path }, thread, onNeedsToken) {
  const content = element("div", { role: "region", "aria-label": title, tabindex: 0 }, "Loading…");
  const top = element("div", { class: "panel-top" }, element("h2", {}, title), button("Close", {}, close));
  const opened = (dialog = element("dialog", { class: "panel", "aria-label": title }, top, content));
  opened.addEventListener("close", () => opened.remove());
  document.body.append(opened);
  opened.showModal();
  try {
    const query = `${path.includes("?") ? "&" : "?"}${new URLSearchParams({ thread })}`;
    // The dot keeps any path on this server, which alone may see the token.
    const response = await request(`./${path.replace(/^\/+/, "")}${query}`);
    content.replaceChildren(markdown(await response.text()));
  } catch (error) {
    if (!error.needsToken) return content.replaceChildren(element("p", { role: "alert" }, error.message));
    opened.close();
    onNeedsToken(error);
  }
}

export function allow({ panels }, currentThread, onNeedsToken) {
  const opener = (panel) =>
    button(panel.title, { "aria-haspopup": "dialog" }, () => open(panel, currentThread(), onNeedsToken));
  byId("panels").replaceChildren(...panels.map(opener));
}
