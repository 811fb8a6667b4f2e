// Writes numbers and node names as ranges, in the form that the commands' --node accepts.

import { groupsOf } from "./nodes";

/** Returns text such as "0-3,6". Each range is padded with zeros as its first number is. */
export function foldNumbers(numbers: string[]): string {
  const ranges: [first: string, last: string][] = [];
  for (const number of numbers.toSorted((a, b) => a.length - b.length || +a - +b)) {
    const range = ranges.at(-1);
    if (range && number === String(+range[1] + 1).padStart(range[0].length, "0")) range[1] = number;
    else ranges.push([number, number]);
  }
  return ranges.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join();
}

/** Returns text such as "gpu[01-16,20],login". Only the last number of a name is folded. */
export function foldNames(names: string[]): string {
  const split = names.map((name) => /^(.*?)(\d{0,9})(\D*)$/.exec(name) ?? [name]);
  return groupsOf(split, ([name, before, number, after]) =>
    number ? [before, after].join() : name,
  )
    .map((alike) => {
      const [name, before = "", , after = ""] = alike[0];
      const numbers = alike.map(([, , number = ""]) => number);
      return alike.length > 1 ? `${before}[${foldNumbers(numbers)}]${after}` : name;
    })
    .join();
}
