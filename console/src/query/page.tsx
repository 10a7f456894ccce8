import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { DraftDialog } from "../rules/draft";
import { change, type Params } from "../common/address";
import { Code } from "../common/code";
import { Icon, Menu, Spinner } from "../common/widgets";
import { ConfirmDialog } from "./confirm";
import { Editor } from "./editor";
import { forget, recall } from "./history";
import { OutcomePanel } from "./outcome";
import { useRunning } from "./running";
import STARTERS from "./starters.json";

const RUN_KEYS = /Mac/.test(navigator.platform) ? "⌘ Enter" : "Ctrl Enter";

type Props = { context: string; namespace: string; params: Params; hidden: boolean };

const NO_SELECTION = { result: undefined, object: undefined, sort: undefined };

export function QueryPage({ context, namespace, params, hidden }: Props) {
  const running = useRunning(params.live === "1", ({ asked, isShared }) => {
    const isNew = asked.query !== outcome?.asked.query;
    const place = { q: isShared ? asked.query : undefined, ns: asked.namespace };
    change("query", { ...place, ...(isNew && NO_SELECTION) }, !isNew);
  });
  const { outcome, busy } = running;
  const [draft, setDraft] = useState<string>();
  const host = useRef<HTMLDivElement>(null);
  const editor = useRef<Editor>(undefined);

  const run = useRef(() => {});
  run.current = () => running.run({ query: editor.current!.text, namespace, reveal: false });
  const pick = (query: string) => {
    editor.current!.text = query;
    run.current();
  };

  useLayoutEffect(() => {
    editor.current = new Editor(host.current!, () => run.current());
  }, []);
  useEffect(() => {
    if (outcome) editor.current!.mark(outcome.asked.query, outcome.fault?.at);
  }, [outcome?.asked, outcome?.fault]);
  // The address has moved: by a link, a reload, Back or the choice of a namespace.
  useEffect(() => {
    const { q: query } = params;
    const again = { namespace, reveal: false, onlyReads: true };
    const shown = outcome?.asked;
    if (query !== undefined) {
      if (query !== shown?.query) editor.current!.text = query;
      if (query !== shown?.query || namespace !== shown.namespace)
        running.run({ query, ...again }, true);
    } else if (outcome?.isShared) running.clear();
    else if (shown && !outcome.writes && namespace !== shown.namespace)
      running.run({ query: shown.query, ...again });
  }, [params.q, namespace]);

  return (
    <main class="query-page" hidden={hidden}>
      <section class="card composer">
        <div ref={host} />
        <div class="toolbar">
          <button class="primary" disabled={busy === "writing"} onClick={() => run.current()}>
            {busy ? <Spinner /> : <Icon name="run" />} Run <kbd aria-hidden>{RUN_KEYS}</kbd>
          </button>
          <Menu icon="book" label="Starters">
            <Starters onPick={pick} />
          </Menu>
          <Menu icon="clock" label="History">
            <History onPick={pick} />
          </Menu>
          {busy === "reading" && (
            <button class="quiet late" onClick={running.stop}>
              <Icon name="stop" /> Stop
            </button>
          )}
          <button
            class="quiet last"
            aria-label="Turn this query into a rule"
            onClick={() => setDraft(editor.current!.text)}
          >
            <Icon name="rule" /> <span class="wide">Turn this query into a rule</span>
          </button>
        </div>
      </section>
      {outcome ? (
        <OutcomePanel outcome={outcome} running={running} params={params} />
      ) : (
        <section class="welcome">
          <h2>Ask the cluster something</h2>
          <p>Write a query above, or start from one of these. A write shows its diff first.</p>
          <div class="starters">
            <Starters onPick={pick} />
          </div>
        </section>
      )}
      {outcome?.proposal && <ConfirmDialog context={context} outcome={outcome} running={running} />}
      {draft !== undefined && (
        <DraftDialog query={draft} namespace={namespace} onClose={() => setDraft(undefined)} />
      )}
    </main>
  );
}

type Picker = { onPick: (query: string) => void };

const Starters = ({ onPick }: Picker) => (
  <>
    {STARTERS.map(({ title, query }) => (
      <button class="choice" onClick={() => onPick(query)}>
        <strong>{title}</strong>
        <Code text={query} syntax="query" />
      </button>
    ))}
  </>
);

function History({ onPick }: Picker) {
  const queries = recall();
  if (!queries.length) return <p>The queries that you run will be here.</p>;
  return (
    <>
      {queries.map((query) => (
        <button class="choice" onClick={() => onPick(query)}>
          <Code text={query} syntax="query" />
        </button>
      ))}
      <button class="quiet" onClick={forget}>
        Clear the history
      </button>
    </>
  );
}
