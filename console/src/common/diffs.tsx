import type { Change, Difference } from "./types";
import { Badge } from "./widgets";
import { figure, fullName } from "./words";

export const ACTIONS = {
  created: { verb: "create", state: "good" },
  patched: { verb: "change", state: "pending" },
  deleted: { verb: "delete", state: "bad" },
} as const;
const LINES: Record<string, string> = { "+": "good", "-": "bad", "~": "pending", "@": "gap" };
const OPEN_AT_FIRST = 20;

/** Such as "2 to create, 1 to delete". */
export function tally(changes: Difference[]) {
  const parts = Object.entries(ACTIONS)
    .map(([action, { verb }]) => [changes.filter((c) => c.action === action).length, verb] as const)
    .filter(([n]) => n)
    .map(([n, verb]) => `${figure(n)} to ${verb}`);
  const taken = changes.reduce((sum, each) => sum + takenWith(each), 0);
  return parts.join(", ") + (taken ? `, which takes ${figure(taken)} more with it` : "");
}

const takenWith = ({ dependents }: Difference) =>
  Object.values(dependents?.kinds ?? {}).reduce((sum, n) => sum + n, 0);

function Taken({ difference }: { difference: Difference }) {
  const { named } = difference.dependents!;
  const others = takenWith(difference) - named.length;
  return (
    <ul class="taken" aria-label="Deleted with it">
      {named.map((each) => (
        <li>
          {each.kind} {fullName(each)}
        </li>
      ))}
      {others > 0 && <li>and {figure(others)} more</li>}
    </ul>
  );
}

export const describe = (change: Change) =>
  `${change.kind} ${fullName(change)}${change.context ? ` in ${change.context}` : ""}`;

export const Diffs = ({ differences }: { differences: Difference[] }) => (
  <>
    {differences.map((each, n) => (
      <details class="diff" open={n < OPEN_AT_FIRST && each.action !== "deleted"}>
        <summary>
          <Badge state={ACTIONS[each.action].state} note={ACTIONS[each.action].verb} />
          {describe(each)}
          {each.dependents && (
            <small>
              Goes with it:{" "}
              {Object.entries(each.dependents.kinds)
                .map(([kind, n]) => `${figure(n)} ${kind}`)
                .join(", ")}
            </small>
          )}
        </summary>
        {each.dependents && <Taken difference={each} />}
        <pre>
          {each.lines.map((line) => (
            <div class={LINES[line[0]]}>{line}</div>
          ))}
        </pre>
      </details>
    ))}
  </>
);
