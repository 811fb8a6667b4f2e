// Names a card's model, and links to the card's life.

import { hrefWith } from "../address";
import { type Child, h } from "../dom";

// Matches a PCI database name such as "AMD Navi 32 [Radeon RX 7800 XT]", to drop the chip's name.
const CHIP = /^(\S+) .*\[(.+)\]$/;

export const modelName = ({ name }: { name: string | null }): string =>
  name?.replace(CHIP, "$1 $2") ?? "Unknown model";

/** The server adds such a GPU for each one that is declared but that the node has never reported. */
export const isOnlyDeclared = (uuid: string): boolean => uuid.startsWith("declared-");

/** Cards that have no UUID of their own can get the same one on different nodes. */
export const cardLifeLink = (uuid: string, node: string): Child =>
  !isOnlyDeclared(uuid) && h("a", { href: hrefWith(["cards", uuid], { node }) }, "Card's life");
