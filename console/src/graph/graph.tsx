import { select } from "d3-selection";
import { zoom, zoomIdentity, zoomTransform } from "d3-zoom";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { useSize } from "../common/hooks";
import type { Ref } from "../common/types";
import { IconButton } from "../common/widgets";
import { Card } from "./card";
import { arrange, NODE, type Box, type Size } from "./layout";
import type { Drawing } from "./model";

const MARGIN = 20;
const SMALLEST = 0.03;
const LEGIBLE = 0.7;
const LEGEND = { good: "Healthy", pending: "In progress", bad: "Failing", none: "No status" };

type Props = { drawing: Drawing; selected?: string; onSelect: (ref: Ref) => void };

export function Graph(props: Props) {
  const [frame, size] = useSize<HTMLDivElement>();
  return (
    <div class="graph" ref={frame}>
      {size.width > 0 && <Scene {...props} size={size} />}
    </div>
  );
}

function Scene({ drawing, selected, onSelect, size }: Props & { size: Size }) {
  const svg = useRef<SVGSVGElement>(null);
  const scene = useRef<SVGGElement>(null);
  const moved = useRef(false);

  // Nodes stay where they are when only their health changes, or when the inspector opens.
  const shape = JSON.stringify([drawing.nodes.map(({ key }) => key), drawing.edges]);
  const layout = useMemo(() => arrange(drawing, (size.width - 2 * MARGIN) / 0.85), [shape]);

  const zooming = useMemo(
    () =>
      zoom<SVGSVGElement, unknown>()
        .scaleExtent([SMALLEST, 2])
        .extent(() => [
          [0, 0],
          [svg.current!.clientWidth, svg.current!.clientHeight],
        ])
        // The wheel scrolls, as elsewhere on a page; a pinch comes as Ctrl and the wheel.
        .filter((event) => (event.type === "wheel" ? event.ctrlKey : !event.button))
        .wheelDelta((event) => -Math.max(-0.3, Math.min(0.3, event.deltaY / 50)))
        .clickDistance(4)
        .on("zoom", ({ transform, sourceEvent }) => {
          moved.current ||= Boolean(sourceEvent);
          scene.current!.setAttribute("transform", transform);
        }),
    [],
  );
  const canvas = () => select(svg.current!);

  /** What is too large at the `least` scale starts at its top left, or around the selection. */
  function fit(least: number) {
    const [width, height] = [size.width - 2 * MARGIN, size.height - 3 * MARGIN];
    const scale = Math.max(least, Math.min(1, width / layout.width, height / layout.height));
    const focus = layout.boxes.get(selected ?? "");
    const offset = (room: number, length: number, middle = 0) => {
      const spare = room - length * scale;
      const centred = room / 2 - middle * scale;
      return MARGIN + (spare >= 0 ? spare / 2 : Math.max(spare, Math.min(0, centred)));
    };
    const x = offset(width, layout.width, focus && focus.x + NODE.width / 2);
    const y = offset(height, layout.height, focus && focus.y + NODE.height / 2);
    zooming.transform(canvas(), zoomIdentity.translate(x, y).scale(scale));
  }
  function scroll(event: WheelEvent) {
    event.preventDefault();
    if (event.ctrlKey) return;
    const { k } = zoomTransform(svg.current!);
    moved.current = true;
    zooming.translateBy(canvas(), -event.deltaX / k, -event.deltaY / k);
  }
  function showAll() {
    moved.current = true;
    fit(SMALLEST);
  }
  function zoomBy(factor: number) {
    moved.current = true;
    zooming.scaleBy(canvas(), factor);
  }

  useLayoutEffect(() => void canvas().call(zooming).on("dblclick.zoom", null), []);
  // Once the user has moved the view, a new layout leaves the selected node where it was.
  const shown = useRef(layout);
  useLayoutEffect(() => {
    const [from, to] = [shown.current, layout].map(({ boxes }) => boxes.get(selected ?? ""));
    shown.current = layout;
    if (!moved.current) fit(LEGIBLE);
    else if (from && to) zooming.translateBy(canvas(), from.x - to.x, from.y - to.y);
  }, [layout, size]);

  return (
    <>
      <svg ref={svg} role="group" aria-label="Graph" onWheel={scroll}>
        <g ref={scene}>
          {layout.frames.map(({ namespace, x, y, width, height }) => (
            <g key={namespace} class="namespace" transform={`translate(${x} ${y})`}>
              <rect width={width} height={height} rx="12" />
              <text x="16" y="23">
                {namespace || "cluster-wide"}
              </text>
            </g>
          ))}
          {layout.flocks.map(({ x, y, width, height }) => (
            <rect class="flock" {...{ x, y, width, height }} rx="12" />
          ))}
          {layout.edges.map(({ from, to, rule }) => (
            <path
              key={`${from} ${to}`}
              class={from === selected || to === selected ? "edge selected" : "edge"}
              d={curve(layout.boxes.get(from)!, layout.boxes.get(to)!)}
            >
              <title>{rule}</title>
            </path>
          ))}
          {drawing.nodes.map((node) => (
            <Card
              key={node.key}
              node={node}
              at={layout.boxes.get(node.key)!}
              selected={node.key === selected}
              onSelect={() => onSelect(node)}
            />
          ))}
        </g>
      </svg>
      <div class="legend">
        {Object.entries(LEGEND).map(([state, meaning]) => (
          <span class={state}>{meaning}</span>
        ))}
      </div>
      <div class="zoom">
        <IconButton icon="plus" label="Zoom in" onClick={() => zoomBy(1.3)} />
        <IconButton icon="minus" label="Zoom out" onClick={() => zoomBy(1 / 1.3)} />
        <IconButton icon="fit" label="Show all" onClick={showAll} />
      </div>
    </>
  );
}

/** Between the facing sides of two boxes, or round their right if one is above the other. */
function curve(a: Box, b: Box) {
  const [left, right] = a.x <= b.x ? [a, b] : [b, a];
  const [y1, y2] = [left.y + left.height / 2, right.y + right.height / 2];
  const x1 = left.x + left.width;
  const stacked = right.x < x1;
  const x2 = stacked ? right.x + right.width : right.x;
  const bend = stacked ? Math.max(x1, x2) + 50 : (x1 + x2) / 2;
  return `M${x1} ${y1}C${bend} ${y1} ${bend} ${y2} ${x2} ${y2}`;
}
