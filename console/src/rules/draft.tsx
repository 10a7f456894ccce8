import { useState } from "preact/hooks";
import { Code } from "../common/code";
import { download } from "../common/files";
import { useAnswer } from "../common/hooks";
import { CopyButton, Dialog, Failure } from "../common/widgets";
import { PlanSection } from "./plan";

type Draft = { name: string; documents: string[]; notes: string[] };

export function DraftDialog(props: { query: string; namespace: string; onClose: () => void }) {
  const { query, namespace, onClose } = props;
  const [name, setName] = useState("");
  const subject = { query, namespace, name: name || undefined };
  const { value, fault } = useAnswer<Draft>("page/draft", subject);
  const [last, setLast] = useState(value);
  if (value && value !== last) setLast(value);
  const draft = fault ? undefined : (value ?? last); // so that typing a name does not flicker
  const all = draft?.documents.join("---\n") ?? "";
  const actions = (
    <>
      <label class="summary">
        Name
        <input
          value={name}
          placeholder={last?.name} // as a value, a late answer would land in what is being typed
          onInput={(event) => setName(event.currentTarget.value)}
        />
      </label>
      <button
        class="primary"
        disabled={!value}
        onClick={() => download(`${value!.name}.yaml`, [all])}
      >
        Download
      </button>
    </>
  );
  return (
    <Dialog title="This query as a rule" onClose={onClose} actions={actions}>
      {fault && <Failure fault={fault} />}
      {draft && (
        <>
          <div class="document boxed">
            <CopyButton text={all} />
            <div class="scroller" tabindex={0}>
              <Code text={draft.documents.at(-1)!} syntax="yaml" />
            </div>
          </div>
          <details class="diff">
            <summary>Its ServiceAccount and rights, which the file also holds</summary>
            <div class="scroller" tabindex={0}>
              <Code text={draft.documents.slice(0, -1).join("---\n")} syntax="yaml" />
            </div>
          </details>
          <ul>
            {draft.notes.map((note) => (
              <li>{note}</li>
            ))}
          </ul>
          <PlanSection key={name} path="page/draft-plan" subject={subject} />
        </>
      )}
    </Dialog>
  );
}
