import { useMemo, useState } from "preact/hooks";
import { Graph } from "../graph/graph";
import { combine } from "../graph/model";
import { Code } from "../common/code";
import { describe } from "../common/diffs";
import type { Change, Ref, Result } from "../common/types";
import { CopyButton, Empty, Failure, Notice, Secrecy, Warnings } from "../common/widgets";
import { count, figure, keyOf, refOf } from "../common/words";
import { Inspector } from "./inspector";
import type { Outcome, Running } from "./running";
import { Table } from "./table";

const TABS = ["Graph", "Table", "JSON", "YAML"] as const;
type Tab = (typeof TABS)[number];
const NAMED_CHANGES = 5;

/** State that lasts only as long as `owner` stays the same. */
function useStateOf<T>(owner: unknown) {
  const [held, setHeld] = useState<{ owner: unknown; value?: T }>();
  const value = held?.owner === owner ? held?.value : undefined;
  return [value, (value?: T) => setHeld({ owner, value })] as const;
}

export function OutcomePanel({ outcome, running }: { outcome: Outcome; running: Running }) {
  const { asked, view, fault } = outcome;
  const question = `${asked.namespace} ${asked.query}`;
  const [chosenTab, setTab] = useState<Tab>();
  const [chosenResult, setResult] = useStateOf<number>(question);
  const [selected, setSelected] = useStateOf<Ref>(question);
  const select = (ref: Ref) => setSelected(refOf(ref));

  const results = view?.results ?? [];
  const position = chosenResult ?? results.length - 1;
  const result = results.at(position);
  const drawing = useMemo(
    () => result?.graph && combine([result.graph, ...(view!.expansions ?? [])]),
    [view, result],
  );
  // Settled once for each run, so that a live change never switches the tab.
  const fitting = useMemo(() => (result?.graph?.edges.length ? "Graph" : "Table"), [asked, !view]);
  const tab = chosenTab === "Graph" && !drawing ? "Table" : (chosenTab ?? fitting);
  const written = view?.written ?? fault?.written;

  return (
    <>
      {fault && !fault.hidden && <Failure fault={fault} />}
      {fault?.hidden && (
        <Notice tone="pending">
          This query computes with Secret values, so it waits until you show them.
        </Notice>
      )}
      {view && <Warnings notices={view.notices} />}
      {written && (view || written.length > 0) && <Written changes={written} />}
      {outcome.writes && !view && !fault && !outcome.proposal && !running.busy && (
        <Notice>Nothing was written.</Notice>
      )}
      {!outcome.writes && (asked.reveal || view?.hidden || fault?.hidden) && (
        <Secrecy shown={asked.reveal} onChange={(reveal) => running.run({ ...asked, reveal })} />
      )}
      {outcome.writes && view?.hidden && (
        <Notice>This query touches Secret values, so what it returns is withheld.</Notice>
      )}
      {result && (
        <section class="card result" aria-label="Result" aria-busy={Boolean(running.busy)}>
          <div class="toolbar">
            <div class="tabs" role="tablist">
              {TABS.map((each) => (
                <button
                  role="tab"
                  aria-selected={each === tab}
                  disabled={each === "Graph" && !drawing}
                  onClick={() => setTab(each)}
                >
                  {each}
                </button>
              ))}
            </div>
            {results.length > 1 && (
              <select
                aria-label="Which result"
                value={position}
                onChange={(event) => setResult(event.currentTarget.selectedIndex)}
              >
                {results.map((_, n) => (
                  <option value={n}>Result {n + 1}</option>
                ))}
              </select>
            )}
            <span class="summary">{count(result.total, "row")}</span>
            <label class="switch" title="Keep this result current from watches">
              <input
                type="checkbox"
                role="switch"
                checked={running.live && running.canBeLive}
                disabled={!running.canBeLive}
                onChange={(event) => running.setLive(event.currentTarget.checked)}
              />
              Live
            </label>
          </div>
          <Partial tab={tab} result={result} />
          <div class="panes">
            {tab === "JSON" || tab === "YAML" ? (
              <Document result={result} syntax={tab === "JSON" ? "json" : "yaml"} />
            ) : !result.total ? (
              <Empty title="Nothing matched">
                {asked.namespace && `The query ran in the namespace ${asked.namespace}.`}
              </Empty>
            ) : tab === "Table" || !drawing ? (
              <Table key={question + position} result={result} onSelect={select} />
            ) : !drawing.nodes.length ? (
              <Empty title="No objects to draw">This result holds values; see the table.</Empty>
            ) : (
              <Graph
                key={question + position}
                drawing={drawing}
                selected={selected && keyOf(selected)}
                onSelect={select}
              />
            )}
            {selected && (
              <Inspector
                key={keyOf(selected)}
                object={selected}
                refresh={result}
                onExpand={() => (setTab("Graph"), running.expand(selected))}
                onClose={() => setSelected(undefined)}
              />
            )}
          </div>
        </section>
      )}
    </>
  );
}

function Written({ changes }: { changes: Change[] }) {
  if (!changes.length) return <Notice>Nothing to change.</Notice>;
  const named = changes.slice(0, NAMED_CHANGES).map((each) => `${each.action} ${describe(each)}`);
  const others = changes.length - named.length;
  return (
    <Notice tone="good">
      <span>
        <strong>Applied {count(changes.length, "change")}:</strong> {named.join(", ")}
        {others > 0 && `, and ${figure(others)} more`}.
      </span>
    </Notice>
  );
}

function Partial({ tab, result }: { tab: Tab; result: Result }) {
  const { graph, rows, document } = result;
  const [shown, total, what] =
    tab === "Graph"
      ? [graph?.nodes.length ?? 0, graph?.total ?? 0, "objects. The table holds more"]
      : tab === "Table"
        ? [rows.length, result.total, "rows, and sorting only those. The command line gives all"]
        : [document.shown, document.total, "entries. The command line gives all"];
  if (shown >= total) return null;
  return (
    <Notice tone="pending">
      Showing {figure(shown)} of {figure(total)} {what}.
    </Notice>
  );
}

const Document = ({ result, syntax }: { result: Result; syntax: "json" | "yaml" }) => (
  <div class="document">
    <CopyButton text={result.document[syntax]} />
    <div class="scroller" tabindex={0}>
      <Code text={result.document[syntax]} syntax={syntax} />
    </div>
  </div>
);
