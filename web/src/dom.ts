// Builds and updates DOM elements. A string always becomes text, and is never parsed as HTML.

export type Child = Node | string | number | null | undefined | false | Child[];
type Attributes = Record<string, string | number | boolean | null | undefined>;

// Control characters could hide or reorder the text beside them, so they are replaced.
const CONTROLS = /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

function nodes(child: Child): Node[] {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child instanceof Node) return [child];
  if (child === null || child === undefined || child === false) return [];
  return [new Text(String(child).replace(CONTROLS, "\ufffd"))];
}

/** Creates an element. If `attributes` is a string, it is the element's class. */
export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes | string = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  const all = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(all)) {
    if (value === true) element.setAttribute(name, "");
    else if (value || value === 0) element.setAttribute(name, String(value));
  }
  element.append(...nodes(children));
  return element;
}

export function button(
  label: Child,
  onClick: () => void,
  attributes: Attributes = {},
): HTMLButtonElement {
  const element = h("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", onClick);
  return element;
}

function copyAttributes(old: HTMLElement, fresh: HTMLElement): void {
  for (const { name } of [...old.attributes]) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    // The content security policy forbids the style attribute, but allows the style object.
    if (name === "style") old.style.cssText = value;
    else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}

/**
 * Changes the parent's children to match `content`. Existing elements are reused, which preserves
 * the focus, the selection and open details. A reused element does not get the new one's listeners.
 */
export function update(parent: Element, ...content: Child[]): void {
  const wanted = nodes(content);
  const present = [...parent.childNodes];
  wanted.forEach((fresh, position) => {
    const old = present[position];
    if (!old) parent.append(fresh);
    else if (old.nodeName !== fresh.nodeName) old.replaceWith(fresh);
    else if (old instanceof HTMLElement && fresh instanceof HTMLElement) {
      copyAttributes(old, fresh);
      update(old, [...fresh.childNodes]);
    } else if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  });
  for (const extra of present.slice(wanted.length)) extra.remove();
}
