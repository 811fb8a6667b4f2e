// Asking for a token.

import { h, update } from "../dom";
import { sentence } from "../format";
import { Problem, asker } from "../http";
import { command } from "../parts";

async function objection(token: string): Promise<string | null> {
  if (!/^[!-~]{1,512}$/.test(token))
    return "That is no token. One starts with gpuward_, and has no spaces.";
  try {
    await asker("v1/", token)("summary");
    return null;
  } catch (error) {
    return error instanceof Problem && error.status > 0
      ? sentence(error.message)
      : "The server does not answer.";
  }
}

export function signInForm(refusal: string, onToken: (token: string) => void): HTMLElement {
  const field = h("input", { id: "token", type: "password", autocomplete: "off", required: true });
  const message = h("p", { class: "refusal", role: "alert" }, refusal);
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
      "An admin makes one with ",
      command("gpuward token create --role viewer"),
      ". This page changes nothing, and forgets the token when its tab is closed.",
    ),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    update(message);
    const token = field.value.trim();
    void objection(token).then((why) => (why ? update(message, why) : onToken(token)));
  });
  return form;
}
