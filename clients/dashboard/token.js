// Entering and forgetting the bearer token.
import { setToken, token } from "./api.js";
import { h } from "./dom.js";
import { field, instead } from "./fields.js";
import { address, go, refresh } from "./route.js";
import { heading, muted, row } from "./widgets.js";

/** @param {() => void} then Called once the token is stored. */
export function tokenForm(then) {
  const entry = h("input", {
    name: "token", type: "password", required: true, autocomplete: "off",
    pattern: "\\s*[!-~]+\\s*", title: "The token alone, without spaces or the word before it.",
  });
  const lasting = h("input", { type: "checkbox" });
  const save = () => {
    setToken(entry.value.trim(), lasting.checked);
    then();
  };
  return h("form", { class: "card narrow", submit: instead(save) },
    field("Token", entry, "From the daemon's token file. Submitting jobs needs a write token."),
    h("label", { class: "row" }, lasting, "Remember it after this tab closes"),
    row(h("button", { class: "primary" }, "Use it")));
}

/** @type {View} */
export async function tokenView() {
  const click = () => {
    setToken("", false);
    refresh();
  };
  return [
    heading("Token"),
    token()
      ? row(muted("This browser holds a token."), h("button", { click }, "Forget it"))
      : muted("This browser holds no token. Only a daemon with --token-file needs one."),
    tokenForm(() => go(address(""))),
  ];
}
