/** Lays out each connected part from left to right, then packs the parts by namespace. */
import { Graph, layout } from "@dagrejs/dagre";
import type { Drawing, Edge } from "./model";

export const NODE = { width: 208, height: 46 };
const GAP = 16;
const FRAME = { side: 16, top: 36 };

export type Point = { x: number; y: number };
export type Size = { width: number; height: number };
/** `places` holds the top left corner of each node. */
type Block = Size & { places: Map<string, Point> };
export type Layout = Block & { frames: (Point & Size & { namespace: string })[] };

function connectedParts(keys: string[], edges: Edge[]) {
  const partOf = new Map(keys.map((key) => [key, [key]]));
  for (const { from, to } of edges) {
    const [kept, joined] = [partOf.get(from), partOf.get(to)];
    if (!kept || !joined || kept === joined) continue;
    kept.push(...joined);
    for (const key of joined) partOf.set(key, kept);
  }
  return [...new Set(partOf.values())].sort((a, b) => Number(a.length < 2) - Number(b.length < 2));
}

function inLayers(keys: string[], edges: Edge[]): Block {
  if (keys.length === 1) return { ...NODE, places: new Map([[keys[0], { x: 0, y: 0 }]]) };
  const graph = new Graph().setGraph({ rankdir: "LR", nodesep: 10, edgesep: 4, ranksep: 52 });
  for (const key of keys) graph.setNode(key, { ...NODE });
  // Dagre stacks a node's neighbours from the last edge to the first.
  for (const { from, to } of edges.toReversed()) {
    if (graph.hasNode(from) && graph.hasNode(to)) graph.setEdge(from, to, {});
  }
  layout(graph);
  const corner = ({ x, y }: Point) => ({ x: x - NODE.width / 2, y: y - NODE.height / 2 });
  const { width, height } = graph.graph();
  return { width, height, places: new Map(keys.map((key) => [key, corner(graph.node(key))])) };
}

/** In rows like text, at most `room` wide unless one block is wider. */
function pack(blocks: Block[], room: number, inset: Point = { x: 0, y: 0 }) {
  const packed = { width: 0, height: 0, places: new Map<string, Point>(), corners: [] as Point[] };
  let [x, y] = [0, 0];
  for (const block of blocks) {
    if (x && x + block.width > room) [x, y] = [0, packed.height + GAP];
    packed.corners.push({ x, y });
    for (const [key, at] of block.places) {
      packed.places.set(key, { x: inset.x + x + at.x, y: inset.y + y + at.y });
    }
    packed.width = Math.max(packed.width, x + block.width);
    packed.height = Math.max(packed.height, y + block.height);
    x += block.width + GAP;
  }
  return packed;
}

export function arrange({ nodes, edges }: Drawing, room: number): Layout {
  // Objects outside any namespace go last.
  const namespaces = [...new Set(nodes.map((node) => node.namespace))].sort(
    (a, b) => Number(!a) - Number(!b) || a.localeCompare(b),
  );
  const groups = namespaces.map((namespace) => {
    const keys = nodes.filter((node) => node.namespace === namespace).map((node) => node.key);
    const parts = connectedParts(keys, edges).map((part) => inLayers(part, edges));
    const inside = pack(parts, room - 2 * FRAME.side, { x: FRAME.side, y: FRAME.top });
    const width = inside.width + 2 * FRAME.side;
    return { ...inside, namespace, width, height: inside.height + FRAME.top + FRAME.side };
  });
  const whole = pack(groups, room);
  return { ...whole, frames: groups.map((group, n) => ({ ...group, ...whole.corners[n] })) };
}
