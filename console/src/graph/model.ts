import type { Health, Picture, Ref } from "../common/types";
import { keyOf } from "../common/words";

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

const SMALLEST_FLOCK = 7;

/**
 * Many nodes of one kind with the very same edges, such as a workload's pods, make a flock, which
 * has those edges once. A unit is a flock or a node in none; `units` gives each one's namespace.
 */
export function gather({ nodes, edges }: Drawing) {
  const ties = new Map(nodes.map(({ key }) => [key, [] as string[]]));
  for (const { from, to, rule } of edges) {
    ties.get(from)!.push(`${rule} to ${to}`);
    ties.get(to)!.push(`${rule} from ${from}`);
  }
  const alike = new Map<string, string[]>();
  for (const { key, namespace, kind } of nodes.filter(({ key }) => ties.get(key)!.length)) {
    const likeness = JSON.stringify([namespace, kind, ties.get(key)!.sort()]);
    alike.set(likeness, [...(alike.get(likeness) ?? []), key]);
  }
  const flocks = new Map(
    [...alike.values()]
      .filter((keys) => keys.length >= SMALLEST_FLOCK)
      .map((keys, n) => [
        `flock ${n}`,
        keys.sort(new Intl.Collator("en", { numeric: true }).compare),
      ]),
  );
  const flockOf = new Map([...flocks].flatMap(([flock, keys]) => keys.map((key) => [key, flock])));
  const unitOf = (key: string) => flockOf.get(key) ?? key;
  const joined = edges.map(({ from, to, rule }) => ({ from: unitOf(from), to: unitOf(to), rule }));
  return {
    units: new Map(nodes.map(({ key, namespace }) => [unitOf(key), namespace])),
    flocks,
    edges: [...new Map(joined.map((edge) => [`${edge.from} ${edge.to}`, edge])).values()],
  };
}
