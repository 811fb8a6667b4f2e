// What the lists of jobs and of usage have below them: links to their other pages, and their CSV.

import { currentFilters, hrefChanging } from "../address";
import { type Child, button, h, update } from "../dom";
import { sentence } from "../format";
import { type ApiClient, type Query, RequestError } from "../http";

export const PAGE_SIZE = 50;

/** Returns those of the address's filters that the server is to apply. */
export const filtersNamed = (names: string[]): Query =>
  Object.fromEntries(
    Object.entries(currentFilters()).filter(
      ([name, value]) => names.includes(name) && value.trim(),
    ),
  );

/** Returns the page's number in the address, or NaN if that is not a number from 1 on. */
export function currentPage(): number {
  const { page = "1" } = currentFilters();
  return /^[1-9]\d{0,4}$/.test(page) ? Number(page) : NaN;
}

export const BAD_PAGE = "The page in the address must be a number from 1 to 99999";

export const pageLinks = (page: number, hasMore: boolean): Child =>
  (page > 1 || hasMore) && [
    page > 1 && h("a", { href: hrefChanging({ page: String(page - 1) }) }, "Previous page"),
    h("span", "quiet", `Page ${page}`),
    hasMore && h("a", { href: hrefChanging({ page: String(page + 1) }) }, "Next page"),
  ];

/** A plain link could not send the token, so the page fetches the file and then saves it. */
export function downloadButton(
  label: string,
  get: ApiClient,
  file: string,
  parameters: Query,
): HTMLElement {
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
      update(problem, sentence(error.message));
    });
  };
  return h("div", "controls", problem, button(label, download));
}
