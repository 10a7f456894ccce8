import type { Health, Picture, Ref } from "../shared/types";
import { keyOf } from "../shared/words";

export type Node = Ref & Health & { key: string };
export type Edge = { from: string; to: string; rule: string };
export type Drawing = { nodes: Node[]; edges: Edge[] };

/** Each object once, as it was seen last, and one edge for each pair, as it was seen first. */
export function combine(pictures: Picture[]): Drawing {
  const nodes = new Map<string, Node>();
  const edges = new Map<string, Edge>();
  for (const picture of pictures) {
    const keys = picture.nodes.map(keyOf);
    picture.nodes.forEach((node, n) => nodes.set(keys[n], { ...node, key: keys[n] }));
    for (const { from, to, rule } of picture.edges) {
      const pair = [keys[from], keys[to]].sort().join("\n");
      if (from !== to && !edges.has(pair))
        edges.set(pair, { from: keys[from], to: keys[to], rule });
    }
  }
  return { nodes: [...nodes.values()], edges: [...edges.values()] };
}
