/** A sortable table that makes elements only for the rows in sight. */
import { useMemo, useState } from "preact/hooks";
import { useSize } from "../common/hooks";
import type { Cell, Ref, Result } from "../common/types";
import { fullName } from "../common/words";

const ROW_HEIGHT = 32; // as in the style sheet
const SPARE_ROWS = 10;
const WIDEST = 60;
const QUANTITY = /^(-?\d+(?:\.\d+)?(?:e[+-]?\d+)?)(?:(m)|([kKMGTPE])(i?))?$/;
const collator = new Intl.Collator("en", { numeric: true });

const textOf = (cell: Cell) => (typeof cell === "string" ? cell : cell ? fullName(cell) : "");

/** Of a number or a quantity, such as 250m or 1Gi; else NaN. */
function amountOf(text: string) {
  const [, digits, milli, prefix, binary] = QUANTITY.exec(text) ?? [];
  const power = prefix ? "KMGTPE".indexOf(prefix.toUpperCase()) + 1 : milli ? -1 : 0;
  return Number(digits) * (binary ? 1024 : 1000) ** power;
}

function sorted(rows: Cell[][], column: number, direction: number) {
  const keyed = rows.map((row) => {
    const text = textOf(row[column]);
    return { row, text, amount: text ? amountOf(text) : -Infinity };
  });
  const numeric = keyed.every(({ amount }) => !Number.isNaN(amount));
  return keyed
    .sort((a, b) => direction * (numeric ? a.amount - b.amount : collator.compare(a.text, b.text)))
    .map(({ row }) => row);
}

export function Table({ result, onSelect }: { result: Result; onSelect: (ref: Ref) => void }) {
  const [order, setOrder] = useState({ column: -1, direction: 1 });
  const [scrolled, setScrolled] = useState(0);
  const [scroller, { height }] = useSize<HTMLDivElement>();
  const rows = useMemo(
    () => (order.column < 0 ? result.rows : sorted(result.rows, order.column, order.direction)),
    [result, order],
  );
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
    setOrder({ column, direction: column === order.column ? -order.direction : 1 });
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
                  n !== order.column ? "none" : order.direction > 0 ? "ascending" : "descending"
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
