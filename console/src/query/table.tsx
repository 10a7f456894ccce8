/** A sortable table that makes elements only for the rows in sight. */
import { useMemo, useRef, useState } from "preact/hooks";
import { useAnswer, useSize } from "../common/hooks";
import type { Cell, Ref, Result } from "../common/types";
import { Failure } from "../common/widgets";
import { fullName } from "../common/words";

const ROW_HEIGHT = 32; // as in the style sheet
const SPARE_ROWS = 10;
const WIDEST = 60;

const textOf = (cell: Cell) => (typeof cell === "string" ? cell : cell ? fullName(cell) : "");

export type Order = { column?: number; descending?: boolean };

type Props = {
  result: Result;
  /** Names the whole result, which the console holds and sorts. */
  kept: object;
  order: Order;
  onSort: (order: Order) => void;
  onSelect: (ref: Ref) => void;
};

export function Table(props: Props) {
  const { result, kept, order } = props;
  const path = order.column === undefined ? undefined : "page/rows";
  const { value, fault } = useAnswer<{ rows: Cell[][] }>(path, { ...kept, ...order }, result);
  // The rows stay as they are until the sorted ones come, so that the focus stays too.
  const shown = useRef(result.rows);
  shown.current = path ? (value?.rows ?? shown.current) : result.rows;
  return fault ? (
    <div class="empty">
      <Failure fault={fault} />
    </div>
  ) : (
    <Rows {...props} rows={shown.current} />
  );
}

function Rows({ result, rows, order, onSort, onSelect }: Props & { rows: Cell[][] }) {
  const [scrolled, setScrolled] = useState(0);
  const [scroller, { height }] = useSize<HTMLDivElement>();
  const widths = useMemo(
    () =>
      result.columns.map((title, n) =>
        Math.min(
          WIDEST,
          Math.max(title.length, ...result.rows.map((row) => textOf(row[n]).length)),
        ),
      ),
    [result],
  );
  const sortBy = (column: number) =>
    onSort({ column, descending: column === order.column && !order.descending });
  const first = Math.min(rows.length, Math.max(0, Math.floor(scrolled / ROW_HEIGHT) - SPARE_ROWS));
  const inSight = rows.slice(first, first + Math.ceil(height / ROW_HEIGHT) + 2 * SPARE_ROWS);
  const gap = (count: number) => <tr aria-hidden style={{ height: `${count * ROW_HEIGHT}px` }} />;

  return (
    <div
      class="scroller"
      ref={scroller}
      tabindex={0}
      onScroll={(event) => setScrolled(event.currentTarget.scrollTop)}
    >
      <table class="rows" aria-rowcount={rows.length + 1}>
        <thead>
          <tr>
            {result.columns.map((title, n) => (
              <th
                scope="col"
                style={{ width: `calc(${widths[n]}ch + 48px)` }}
                aria-sort={
                  n !== order.column ? "none" : order.descending ? "descending" : "ascending"
                }
              >
                <button onClick={() => sortBy(n)}>{title}</button>
              </th>
            ))}
            <td aria-hidden />
          </tr>
        </thead>
        <tbody>
          {gap(first)}
          {inSight.map((row, n) => (
            <tr key={first + n} aria-rowindex={first + n + 2}>
              {row.map((cell) => (
                <Value cell={cell} onSelect={onSelect} />
              ))}
              <td aria-hidden />
            </tr>
          ))}
          {gap(rows.length - first - inSight.length)}
        </tbody>
      </table>
    </div>
  );
}

function Value({ cell, onSelect }: { cell: Cell; onSelect: (ref: Ref) => void }) {
  if (cell === null) return <td class="null">null</td>;
  if (typeof cell === "string") return <td title={cell.length > WIDEST ? cell : ""}>{cell}</td>;
  return (
    <td>
      <button class="link" title={cell.kind} onClick={() => onSelect(cell)}>
        {fullName(cell)}
      </button>
    </td>
  );
}
