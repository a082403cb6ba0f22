// Signing in and out, and a change of user.

const { SERVER_URL, asked, assert, draft, inspect, pageTest, press, say, send, texts } = require("./harness.cjs");

const user = (page, name) => page.locator("#user").getByText(name).waitFor();
const everything = (page) => page.evaluate(() => JSON.stringify([document.documentElement.textContent, sessionStorage, document.getElementById("draft").value]));

async function signIn(page, token) {
  await page.getByLabel("Access token").fill(token);
  await press(page, "Sign in");
}

async function attach(page, name, size) {
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), press(page, "Attach")]);
  await chooser.setFiles({ name, mimeType: "text/plain", buffer: Buffer.alloc(size) });
  await page.locator("#announcer").getByText(name).waitFor();
}

/** Leaves a message, a draft and an attachment. */
async function leaveSecrets(page) {
  await say(page, "secret message");
  await attach(page, "secret.txt", 5);
  await page.locator("#draft").fill("secret draft");
}

pageTest("Escape does not get past signing in, and an attachment goes with its message", "/private", async (page) => {
  await signIn(page, "wrong");
  await page.getByText("That token was not accepted.").waitFor();
  for (const _ of [1, 2, 3]) await page.keyboard.press("Escape");
  await inspect(page, "sign-in");
  await signIn(page, "carol-token");
  await user(page, "carol");
  await attach(page, "large.txt", 101);
  assert.deepEqual(await texts(page, ".refused span"), ["large.txt is over the limit of 100 bytes."]);
  await attach(page, "c v&.txt", 5);
  await page.reload();
  await page.locator("#attachments").getByText("c v&.txt").waitFor();
  await inspect(page, "attached");
  await say(page, "Mine.");
  assert.deepEqual(await texts(page, ".user p"), ["Mine.\n\n[carol sent c v&.txt, text/plain, 5 bytes]"]);
});

pageTest("signing out clears the screen, drafts and attachments", "/private#token=dave-token", async (page) => {
  await leaveSecrets(page);
  assert.doesNotMatch(page.url(), /token/);
  await press(page, "New");
  await send(page, "wait");
  await page.locator(".call[data-state=running]").waitFor();
  assert.match(await asked(page, true, () => press(page, "Sign out")), /stops what is still running/);
  await page.getByLabel("Access token").waitFor();
  assert.doesNotMatch(await everything(page), /secret|dave/);
  await page.goBack();
  await signIn(page, "dave-token");
  await page.locator(".user").waitFor();
  assert.deepEqual([await draft(page), await texts(page, "#attachments li")], ["", []]);
});

pageTest("a link with another user's token clears them too", "/private#token=gus-token", async (page) => {
  await leaveSecrets(page);
  await page.goto(`${page.url()}&token=hal-token`);
  await user(page, "hal");
  assert.doesNotMatch(await everything(page), /secret/);
});

pageTest("a message is not sent as another user whose cookie has come meanwhile", "/cookies", async (page) => {
  const become = (value) => page.context().addCookies([{ name: "user", value, url: SERVER_URL }]);
  await page.getByText("Sign in at the front desk.").waitFor();
  await become("erin");
  await press(page, "Try again");
  await say(page, "secret message");
  await become("ivan");
  await send(page, "secret draft");
  await user(page, "ivan");
  assert.doesNotMatch(await everything(page), /secret/);
  assert.deepEqual(await (await page.request.get(`${SERVER_URL}/cookies/threads`)).json(), { threads: [] });
  await press(page, "Sign out");
  await page.waitForURL(/thinker/);
});
