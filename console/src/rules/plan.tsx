import { useState } from "preact/hooks";
import { Diffs, tally } from "../common/diffs";
import { useAnswer } from "../common/hooks";
import type { Plan } from "../common/types";
import { Failure, Notice, Secrecy, Spinner } from "../common/widgets";
import { count, figure } from "../common/words";

/** What a rule would change now. It is worked out only on request, since it reads all it needs. */
export function PlanSection({ path, subject }: { path: string; subject: object }) {
  const [asked, setAsked] = useState(0);
  return (
    <section class="stack" aria-label="Plan">
      <div class="heading">
        <h3>Plan</h3>
        <button class="small" onClick={() => setAsked(asked + 1)}>
          {asked ? "Plan again" : "Show what it would change now"}
        </button>
      </div>
      {asked > 0 && <Planned key={asked} path={path} subject={subject} />}
    </section>
  );
}

function Planned({ path, subject }: { path: string; subject: object }) {
  const [reveal, setReveal] = useState(false);
  const { value, fault } = useAnswer<Plan>(path, { ...subject, reveal });
  if (!value) return fault ? <Failure fault={fault} /> : <Spinner />;
  const { watched, total, differences, notes, failures } = value;
  const changes =
    differences.length < total
      ? `${figure(total)} changes, of which the first ${figure(differences.length)} are shown`
      : tally(differences) || "nothing to change";
  return (
    <>
      <p>
        It watches {count(watched, "object")}: {changes}.
      </p>
      {failures.length > 0 && <Failure fault={{ error: failures.join("\n") }} />}
      {notes.length > 0 && (
        <Notice tone="pending">
          <pre>{notes.join("\n")}</pre>
        </Notice>
      )}
      {(reveal || differences.some(({ hidden }) => hidden)) && (
        <Secrecy shown={reveal} onChange={setReveal} />
      )}
      <Diffs differences={differences} />
    </>
  );
}
