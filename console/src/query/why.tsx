import { linkTo } from "../common/address";
import { useAnswer } from "../common/hooks";
import type { Explanation, Ref } from "../common/types";
import { Badge, Failure, Notice, Spinner } from "../common/widgets";

const SECTIONS = [
  ["relations", "none", ""],
  ["changes", "good", "changed"],
  ["findings", "bad", "finding"],
  ["stops", "pending", "stops"],
] as const;

/** What `kubewright why` prints. */
export function Why({ object, refresh }: { object: Ref; refresh: unknown }) {
  const { value, fault } = useAnswer<Explanation>("page/why", object, refresh);
  if (!value) return fault ? <Failure fault={fault} /> : <Spinner />;
  const rules = Object.entries(value.rules);
  return (
    <>
      {value.unread.length > 0 && (
        <Notice tone="pending">
          This may not be all, since you may not list all {value.unread.join(", ")}.
        </Notice>
      )}
      {!rules.length && <p class="summary">No rule has to do with this object.</p>}
      {rules.map(([rule, part]) => (
        <section aria-label={rule}>
          <h3>
            <a href={linkTo("rules", { rule })}>{rule}</a>
          </h3>
          <ul>
            {SECTIONS.flatMap(([section, state, note]) =>
              part[section].map((line) => (
                <li>
                  {note && <Badge state={state} note={note} />} {line}
                </li>
              )),
            )}
          </ul>
        </section>
      ))}
    </>
  );
}
