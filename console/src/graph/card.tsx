import { useMemo } from "preact/hooks";
import { NODE, type Point } from "./layout";
import type { Node } from "./model";

const INSET = 11;
const AFTER_DOT = 24;
const ruler = document.createElement("canvas").getContext("2d")!;

/** SVG cannot shorten text itself. The middle goes, since names differ most at their ends. */
function fitted(whole: string, font: string, room: number) {
  ruler.font = `${font} ${getComputedStyle(document.body).fontFamily}`;
  let text = whole;
  for (let kept = 20; kept > 0 && ruler.measureText(text).width > room; kept--) {
    if (2 * kept < whole.length) text = `${whole.slice(0, kept)}…${whole.slice(-kept)}`;
  }
  return { text, width: ruler.measureText(text).width };
}

function captions({ kind, note, name }: Node) {
  const room = NODE.width - AFTER_DOT - INSET;
  const left = fitted(kind, "11px", note ? room * 0.6 : room);
  return {
    kind: left.text,
    note: fitted(note, "500 11px", room - left.width - 8).text,
    name: fitted(name, "500 12.5px", NODE.width - 2 * INSET).text,
  };
}

export function Card(props: { node: Node; at: Point; selected: boolean; onSelect: () => void }) {
  const { node, at, selected, onSelect } = props;
  const label = `${node.kind} ${node.name}${node.note && `: ${node.note}`}`;
  const { kind, note, name } = useMemo(() => captions(node), [label]);
  return (
    <g
      class={`node ${node.state}`}
      transform={`translate(${at.x} ${at.y})`}
      role="button"
      tabindex={0}
      aria-label={label}
      aria-pressed={selected}
      onClick={onSelect}
      onKeyDown={(event) => (event.key === "Enter" || event.key === " ") && onSelect()}
    >
      <title>{label}</title>
      <rect {...NODE} rx="8" />
      <circle cx="15" cy="15" r="3.5" />
      <text class="kind" x={AFTER_DOT} y="19">
        {kind}
      </text>
      <text class="note" x={NODE.width - INSET} y="19">
        {note}
      </text>
      <text class="name" x={INSET} y="36">
        {name}
      </text>
    </g>
  );
}
