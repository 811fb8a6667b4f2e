// The form that asks for a token.

import { h, update } from "../dom";
import { sentence } from "../format";
import { RequestError, apiClient } from "../http";
import { command } from "../widgets";

/** Returns the reason why the token cannot be used, or null if the server accepts it. */
async function checkToken(token: string): Promise<string | null> {
  if (!/^[!-~]{1,512}$/.test(token))
    return "That is not a token. A token starts with gpuward_, and has no spaces.";
  try {
    await apiClient("v1/", token)("summary");
    return null;
  } catch (error) {
    return error instanceof RequestError && error.status > 0
      ? sentence(error.message)
      : "The server does not answer.";
  }
}

export function signInForm(signInError: string, onToken: (token: string) => void): HTMLElement {
  const field = h("input", { id: "token", type: "password", autocomplete: "off", required: true });
  const message = h("p", { class: "refusal", role: "alert" }, signInError);
  const form = h(
    "form",
    "panel sign-in",
    h("label", { for: "token" }, "Token"),
    field,
    h("button", { class: "primary" }, "Sign in"),
    message,
    h(
      "p",
      "quiet",
      "An admin can create a token with ",
      command("gpuward token create --role viewer"),
      ". This page changes nothing, and forgets the token when its tab is closed.",
    ),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    update(message);
    const token = field.value.trim();
    void checkToken(token).then((why) => (why ? update(message, why) : onToken(token)));
  });
  return form;
}
