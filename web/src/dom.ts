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

const ITEMS = ["TR", "LI", "ARTICLE"];
const HEADED = ["SECTION", "DETAILS"];

/**
 * Returns the names by which a node is matched, the most specific first. Each of them includes the
 * node's identity, so that an element about one thing is never reused for another.
 */
function namesOf(node: Node): string[] {
  if (!(node instanceof HTMLElement)) return [node.nodeName];
  const { tagName, dataset, classList, ariaLabel } = node;
  const isItem = ITEMS.includes(tagName);
  const link = (tagName === "A" ? node : node.querySelector("a"))?.getAttribute("href");
  const key = dataset.key ?? dataset.uuid ?? dataset.gpu ?? (isItem || tagName === "A" ? link : "");
  const identity = `${tagName} ${key}`;
  const kind = `${identity} ${classList[0]} ${ariaLabel}`;
  const heading = HEADED.includes(tagName) ? node.firstChild?.textContent : link;
  return [`${kind} ${isItem ? node.textContent : heading}`, kind, identity];
}

/** Returns, for each wanted node that has one, the present node that is to be reused for it. */
function match(present: Node[], wanted: Node[]): Map<Node, Node> {
  // A caller can pass a present node again.
  const all = new Set(wanted);
  const taken = new Set(present.filter((node) => all.has(node)));
  const pairs = new Map([...taken].map((node) => [node, node]));
  const byName = new Map<string, Node[]>();
  for (const old of present.toReversed()) {
    for (const name of namesOf(old)) {
      if (!byName.get(name)?.push(old)) byName.set(name, [old]);
    }
  }
  const names = wanted.map(namesOf);
  for (const level of [0, 1, 2]) {
    wanted.forEach((fresh, nth) => {
      const candidates = byName.get(names[nth]?.[level] ?? "") ?? [];
      while (!pairs.has(fresh)) {
        const old = candidates.pop();
        if (!old) return;
        if (!taken.has(old)) pairs.set(fresh, old);
        taken.add(old);
      }
    });
  }
  return pairs;
}

/**
 * Changes the parent's children to match `content`. Existing elements are reused, which preserves
 * the focus, the selection and open details. A reused element does not get the new one's listeners.
 *
 * An element's identity is its `data-key`, `data-uuid` or `data-gpu`. Without those, it is the
 * address of a link, or of the first link in a row, a list item or a card.
 */
export function update(parent: Element, ...content: Child[]): void {
  const wanted = nodes(content);
  const present = [...parent.childNodes];
  const pairs = match(present, wanted);
  const kept = new Set(pairs.values());
  for (const old of present) if (!kept.has(old)) old.remove();
  let next: Node | null = parent.firstChild;
  for (const fresh of wanted) {
    const node = pairs.get(fresh) ?? fresh;
    // A node that is moved loses the focus, so the others are moved around the focused one.
    if (node === next || (kept.has(node) && node.contains(document.activeElement)))
      next = node.nextSibling;
    else parent.insertBefore(node, next);
    if (node === fresh) continue;
    if (node instanceof HTMLElement && fresh instanceof HTMLElement) {
      copyAttributes(node, fresh);
      update(node, [...fresh.childNodes]);
    } else if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
  }
}
