// The page in headless Chromium, by subject. With SCREENSHOTS set to a folder, it also saves what it sees.

for (const subject of ["diagram", "requests", "truth", "keeping", "conversations", "account"]) {
  require(`./page/${subject}.cjs`);
}
