// The filters that the lists of stored records share.

import type { FilterField } from "./filters";
import { words } from "./format";

export const NODES: FilterField = { name: "node", label: "Nodes", placeholder: "gpu[01-16]" };
export const GPU: FilterField = { name: "gpu", label: "GPU", placeholder: "Index or UUID" };
export const PERIOD: FilterField[] = [
  { name: "since", label: "Since", placeholder: "7d or a date" },
  { name: "until", label: "Until" },
];

/** Returns a menu of the values, in which the default is not to filter. */
export const menu = (name: string, label: string, values: string[]): FilterField => ({
  name,
  label,
  choices: { "": "any", ...Object.fromEntries(values.map((value) => [value, words(value)])) },
});
