// Names a card's model, and links to the card's life.

import { href } from "../address";
import { h } from "../dom";

// Matches a PCI database name such as "AMD Navi 32 [Radeon RX 7800 XT]", to drop the chip's name.
const CHIP = /^(\S+) .*\[(.+)\]$/;

export const modelName = ({ name }: { name: string | null }): string =>
  name?.replace(CHIP, "$1 $2") ?? "Unknown model";

export const cardLifeLink = (uuid: string): HTMLElement =>
  h("a", { href: href("cards", uuid) }, "Card's life");
