/** Lays out each connected part from left to right, then packs the parts by namespace. */
import { Graph, layout } from "@dagrejs/dagre";
import { type Drawing, type Edge, gather } from "./model";

export const NODE = { width: 208, height: 46 };
const GAP = 16;
const FRAME = { side: 16, top: 36 };
const FLOCK = { gap: 8, rows: 6, columns: 3 };

export type Point = { x: number; y: number };
export type Size = { width: number; height: number };
export type Box = Point & Size;
/** `boxes` says where each node and each flock is. */
type Block = Size & { boxes: [string, Box][] };

export type Layout = Size & {
  boxes: Map<string, Box>;
  frames: (Box & { namespace: string })[];
  flocks: Box[];
  edges: Edge[];
};

const shifted = ({ boxes }: Block, { x, y }: Point): Block["boxes"] =>
  boxes.map(([key, box]) => [key, { ...box, x: box.x + x, y: box.y + y }]);

const single = (key: string): Block => ({ ...NODE, boxes: [[key, { x: 0, y: 0, ...NODE }]] });

/** In rows like text, at most `room` wide unless one block is wider. */
function pack(blocks: Block[], room: number, gap: number) {
  const packed = { width: 0, height: 0, boxes: [] as Block["boxes"], corners: [] as Point[] };
  let [x, y] = [0, 0];
  for (const block of blocks) {
    if (x && x + block.width > room) [x, y] = [0, packed.height + gap];
    packed.corners.push({ x, y });
    packed.boxes.push(...shifted(block, { x, y }));
    packed.width = Math.max(packed.width, x + block.width);
    packed.height = Math.max(packed.height, y + block.height);
    x += block.width + gap;
  }
  return packed;
}

const padded = (block: Block, side: number, top: number): Block => ({
  width: block.width + 2 * side,
  height: block.height + top + side,
  boxes: shifted(block, { x: side, y: top }),
});

function inGrid(key: string, members: string[]): Block {
  const { gap, rows } = FLOCK;
  const columns = Math.min(FLOCK.columns, Math.ceil(members.length / rows));
  const grid = pack(members.map(single), columns * (NODE.width + gap), gap);
  const { boxes, ...size } = padded(grid, gap, gap);
  return { ...size, boxes: [[key, { x: 0, y: 0, ...size }], ...boxes] };
}

/** Lone ones last. */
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

function inLayers(blocks: Map<string, Block>, edges: Edge[]): Block {
  if (blocks.size === 1) return [...blocks.values()][0];
  // In the middle of a tall part, its first node would start out of sight.
  const nodes = [...blocks.values()].flatMap(({ boxes }) => boxes).length;
  const spacing = { nodesep: 10, edgesep: 4, ranksep: 52 };
  const graph = new Graph().setGraph({
    rankdir: "LR",
    ...spacing,
    ...(nodes > 20 && { align: "UL" }),
  });
  for (const [key, { width, height }] of blocks) graph.setNode(key, { width, height });
  // Dagre stacks a node's neighbours from the last edge to the first.
  for (const { from, to } of edges.toReversed()) {
    if (blocks.has(from) && blocks.has(to)) graph.setEdge(from, to, {});
  }
  layout(graph);
  const boxes = [...blocks].flatMap(([key, block]) => {
    const { x, y } = graph.node(key);
    return shifted(block, { x: x - block.width / 2, y: y - block.height / 2 });
  });
  return { width: graph.graph().width, height: graph.graph().height, boxes };
}

export function arrange(drawing: Drawing, room: number): Layout {
  const { units, flocks, edges } = gather(drawing);
  const blockOf = (key: string) => (flocks.has(key) ? inGrid(key, flocks.get(key)!) : single(key));
  // Objects outside any namespace go last.
  const namespaces = [...new Set(units.values())].sort(
    (a, b) => Number(!a) - Number(!b) || a.localeCompare(b),
  );
  const groups = namespaces.map((namespace) => {
    const keys = [...units.keys()].filter((key) => units.get(key) === namespace);
    const parts = connectedParts(keys, edges).map((part) =>
      inLayers(new Map(part.map((key) => [key, blockOf(key)])), edges),
    );
    return { namespace, ...padded(pack(parts, room - 2 * FRAME.side, GAP), FRAME.side, FRAME.top) };
  });
  const whole = pack(groups, room, GAP);
  const boxes = new Map(whole.boxes);
  return {
    ...whole,
    boxes,
    edges,
    frames: groups.map((group, n) => ({ ...group, ...whole.corners[n] })),
    flocks: [...flocks.keys()].map((key) => boxes.get(key)!),
  };
}
