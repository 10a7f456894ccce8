import { Diffs, tally } from "../common/diffs";
import { Dialog, Notice, Secrecy, Spinner, Warnings } from "../common/widgets";
import { count } from "../common/words";
import type { Outcome, Running } from "./running";

type Props = { context: string; outcome: Outcome; running: Running };

export function ConfirmDialog({ context, outcome, running }: Props) {
  const { asked } = outcome;
  const { differences, ticket, notices } = outcome.proposal!;
  const contexts = new Set(differences.map((each) => each.context ?? context));
  const deletes = differences.some(({ action }) => action === "deleted");
  const actions = (
    <>
      <span class="summary">{tally(differences)}</span>
      <button autofocus disabled={running.busy === "writing"} onClick={running.dismiss}>
        Cancel
      </button>
      {ticket && (
        <button
          class={deletes ? "primary danger" : "primary"}
          disabled={Boolean(running.busy)}
          onClick={running.confirm}
        >
          {running.busy && <Spinner />} Apply {count(differences.length, "change")}
        </button>
      )}
    </>
  );
  return (
    <Dialog
      title={`Review the changes to ${[...contexts].join(", ")}`}
      onClose={running.dismiss}
      actions={actions}
    >
      {!ticket && <Notice tone="pending">Dry run is on, so this cannot be applied.</Notice>}
      {(asked.reveal || differences.some(({ hidden }) => hidden)) && (
        <Secrecy shown={asked.reveal} onChange={(reveal) => running.run({ ...asked, reveal })} />
      )}
      <Warnings notices={notices} />
      <Diffs differences={differences} />
    </Dialog>
  );
}
