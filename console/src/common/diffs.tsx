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
export const tally = (changes: Change[]) =>
  Object.entries(ACTIONS)
    .map(([action, { verb }]) => [changes.filter((c) => c.action === action).length, verb] as const)
    .filter(([n]) => n)
    .map(([n, verb]) => `${figure(n)} to ${verb}`)
    .join(", ");

export const describe = (change: Change) =>
  `${change.kind} ${fullName(change)}${change.context ? ` in ${change.context}` : ""}`;

export const Diffs = ({ differences }: { differences: Difference[] }) => (
  <>
    {differences.map((each, n) => (
      <details class="diff" open={n < OPEN_AT_FIRST && each.action !== "deleted"}>
        <summary>
          <Badge state={ACTIONS[each.action].state} note={ACTIONS[each.action].verb} />
          {describe(each)}
        </summary>
        <pre>
          {each.lines.map((line) => (
            <div class={LINES[line[0]]}>{line}</div>
          ))}
        </pre>
      </details>
    ))}
  </>
);
