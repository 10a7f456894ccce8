import { useState } from "preact/hooks";
import { Code } from "../common/code";
import { useAnswer } from "../common/hooks";
import { CopyButton, Dialog, Failure } from "../common/widgets";
import { PlanSection } from "./plan";

function download(name: string, text: string) {
  const link = document.createElement("a");
  link.href = `data:application/yaml,${encodeURIComponent(text)}`;
  link.download = name;
  link.click();
}

export function DraftDialog(props: { query: string; namespace: string; onClose: () => void }) {
  const { query, namespace, onClose } = props;
  const [name, setName] = useState("my-rule");
  const subject = { query, namespace, name };
  const { value, fault } = useAnswer<{ yaml: string; notes: string[] }>("page/draft", subject);
  const [last, setLast] = useState(value);
  if (value && value !== last) setLast(value);
  const draft = fault ? undefined : (value ?? last); // so that typing a name does not flicker
  const actions = (
    <>
      <label class="summary">
        Name <input value={name} onInput={(event) => setName(event.currentTarget.value)} />
      </label>
      <button
        class="primary"
        disabled={!value}
        onClick={() => download(`${name}.yaml`, value!.yaml)}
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
            <CopyButton text={draft.yaml} />
            <div class="scroller">
              <Code text={draft.yaml} syntax="yaml" />
            </div>
          </div>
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
