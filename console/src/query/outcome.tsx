import { useMemo } from "preact/hooks";
import { Graph } from "../graph/graph";
import { combine } from "../graph/model";
import { change, indexInParam, refAsParam, refInParam, type Params } from "../common/address";
import { Code } from "../common/code";
import { describe } from "../common/diffs";
import type { Change, Ref, Result } from "../common/types";
import { Empty, Failure, IconButton, Notice, Secrecy, Tabs, Warnings } from "../common/widgets";
import { count, figure, keyOf } from "../common/words";
import { ExportMenu, useExport } from "./export";
import { Inspector } from "./inspector";
import type { Outcome, Running } from "./running";
import { Table, type Order } from "./table";

const TABS = ["Graph", "Table", "JSON", "YAML"] as const;
type Tab = (typeof TABS)[number];
const NAMED_CHANGES = 5;

const MORE = "Export gives all";

export function OutcomePanel(props: { outcome: Outcome; running: Running; params: Params }) {
  const { outcome, running, params } = props;
  const { asked, view, fault } = outcome;
  const question = `${asked.namespace} ${asked.query}`;
  const chosenTab = TABS.find((each) => each.toLowerCase() === params.view);
  const setTab = (tab: Tab) => change("query", { view: tab.toLowerCase() }, true);
  const selected = useMemo(() => refInParam(params.object), [params.object]);
  const select = (ref?: Ref) => change("query", { object: ref && refAsParam(ref) });

  const results = view?.results ?? [];
  const position = indexInParam(params.result, results.length) ?? results.length - 1;
  const result = results.at(position);
  const order = {
    column: indexInParam(params.sort?.replace(/^-/, ""), result?.columns.length ?? 0),
    descending: params.sort?.startsWith("-"),
  };
  const sort = ({ column, descending }: Order) =>
    change("query", { sort: `${descending ? "-" : ""}${column}` }, true);
  const kept = { run: outcome.run, position };
  const drawing = useMemo(
    () => result?.graph && combine([result.graph, ...(view!.expansions ?? [])]),
    [view, result],
  );
  // Settled once for each run, so that a live change never switches the tab.
  const fitting = useMemo(() => (result?.graph?.edges.length ? "Graph" : "Table"), [asked, !view]);
  const tab = chosenTab === "Graph" && !drawing ? "Table" : (chosenTab ?? fitting);
  const exporting = useExport({ ...kept, ...(tab === "Table" ? order : { shape: "document" }) });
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
        <Notice>
          {outcome.held
            ? "This query writes, so it has not been run. Run shows its diff."
            : "Nothing was written."}
        </Notice>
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
            <Tabs
              names={TABS}
              shown={tab}
              disabled={drawing ? undefined : "Graph"}
              onShow={setTab}
            />
            {results.length > 1 && (
              <select
                aria-label="Which result"
                value={position}
                onChange={(event) =>
                  change("query", { result: event.currentTarget.value, sort: undefined }, true)
                }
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
            <ExportMenu {...exporting} />
          </div>
          {exporting.done && <Notice tone="good">{exporting.done}</Notice>}
          {exporting.fault && <Failure fault={exporting.fault} />}
          <Partial tab={tab} result={result} />
          <div class="panes">
            {tab === "JSON" || tab === "YAML" ? (
              <Document
                result={result}
                syntax={tab === "JSON" ? "json" : "yaml"}
                onCopy={() => exporting.copyAs(tab)}
              />
            ) : !result.total ? (
              <Empty title="Nothing matched">
                {asked.namespace && `The query ran in the namespace ${asked.namespace}.`}
              </Empty>
            ) : tab === "Table" || !drawing ? (
              <Table
                key={question + position}
                {...{ result, kept, order }}
                onSort={sort}
                onSelect={select}
              />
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
                onClose={() => select()}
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
        ? [rows.length, result.total, `rows. ${MORE}`]
        : [document.shown, document.total, `entries. ${MORE}`];
  if (shown >= total) return null;
  return (
    <Notice tone="pending">
      Showing {figure(shown)} of {figure(total)} {what}.
    </Notice>
  );
}

type DocumentProps = { result: Result; syntax: "json" | "yaml"; onCopy: () => void };

const Document = ({ result, syntax, onCopy }: DocumentProps) => (
  <div class="document">
    {isSecureContext && <IconButton icon="copy" label="Copy" onClick={onCopy} />}
    <div class="scroller" tabindex={0}>
      <Code text={result.document[syntax]} syntax={syntax} />
    </div>
  </div>
);
