// The form above a list. Applying it opens the view again, at an address that holds its values.

import { currentFilters, currentPath, hrefWith } from "./address";
import { h } from "./dom";

export interface FilterField {
  /** The filter's name in the address. */
  name: string;
  label: string;
  placeholder?: string;
  /** The label of each value, if the field is a menu. The empty value is the default. */
  choices?: Record<string, string>;
}

function control({ name, placeholder, choices }: FilterField, value: string) {
  if (!choices) return h("input", { name, value, placeholder });
  // An address can hold a value that the menu does not offer.
  const options = Object.entries({ ...choices, [value]: choices[value] ?? value });
  // `h` leaves out an empty attribute, and an option without a value would submit its label.
  return h(
    "select",
    { name },
    options.map(([each, label]) =>
      h("option", { value: each || true, selected: each === value }, label),
    ),
  );
}

export function filterForm(fields: FilterField[]): HTMLElement {
  const filters = currentFilters();
  const controls = fields.map((field) => control(field, filters[field.name] ?? ""));
  // With autocomplete, the browser would suggest these values to whoever signs in next.
  const form = h(
    "form",
    { class: "filters", "aria-label": "Filters", autocomplete: "off" },
    fields.map(({ label }, nth) => h("label", {}, h("span", "quiet", label), controls[nth])),
    h("button", {}, "Apply"),
  );
  const apply = (event: Event) => {
    event.preventDefault();
    const values = controls.map(({ name, value }) => [name, value.trim()] as const);
    location.hash = hrefWith(currentPath(), Object.fromEntries(values));
  };
  form.addEventListener("submit", apply);
  for (const each of controls) {
    if (each instanceof HTMLSelectElement) each.addEventListener("change", apply);
  }
  return form;
}
