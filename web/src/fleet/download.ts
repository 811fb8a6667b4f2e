// The button that saves a list as CSV.

import { button, h, update } from "../dom";
import { type ApiClient, type Query, RequestError } from "../http";
import { advice } from "../widgets";

/** A plain link could not send the token, so the page fetches the file and then saves it. */
export function downloadButton(get: ApiClient, file: string, parameters: Query): HTMLElement {
  const problem = h("span", { class: "refusal", role: "alert" });
  const save = (csv: Blob) => {
    const address = URL.createObjectURL(csv);
    h("a", { href: address, download: file }).click();
    setTimeout(() => URL.revokeObjectURL(address), 60000);
  };
  const download = () => {
    update(problem);
    get<Blob>(file, parameters).then(save, (error: unknown) => {
      if (!(error instanceof RequestError)) throw error;
      update(problem, advice(error.message));
    });
  };
  return h("div", "controls", problem, button("Download CSV", download));
}
