import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { call } from "../common/api";
import { Code } from "../common/code";
import { useAnswer } from "../common/hooks";
import type { Finding, Health, Picture, PolicyText, Ref } from "../common/types";
import { Badge, Failure, IconButton, Notice, Spinner } from "../common/widgets";
import { fullName, keyOf, refOf } from "../common/words";
import { Graph } from "../graph/graph";
import { combine } from "../graph/model";
import { Gaps, Inspector } from "../query/inspector";

const TONES: Record<string, Health["state"]> = { critical: "bad", high: "bad", medium: "pending" };

const NARROW = 760; // as in the style sheet

export function Verdict({ result, severity }: Finding) {
  if (result === "fail") return <Badge state={TONES[severity] ?? "none"} note={severity} />;
  const isExempt = result === "skip";
  return <Badge state={isExempt ? "none" : "pending"} note={isExempt ? "exempt" : "no verdict"} />;
}

type Props = {
  rule: string;
  object: Ref;
  /** All that this rule finds in this object. */
  findings: Finding[];
  policy?: PolicyText;
  onClose(): void;
};

export function FindingDetails({ rule, object, findings, policy, onClose }: Props) {
  const said = JSON.stringify(findings);
  const { value, fault } = useAnswer<Picture>("page/neighbours", object, said);
  const [expansions, setExpansions] = useState<Picture[]>([]);
  const [shown, setShown] = useState<Ref | undefined>(object);
  const drawing = useMemo(() => {
    const alone = { nodes: [{ ...object, state: "none" as const, note: "" }], edges: [], total: 1 };
    return value && combine([alone, value, ...expansions]);
  }, [value, expansions]);
  const expand = async () => {
    const found = await call<Picture>("page/neighbours", shown);
    setExpansions((earlier) => [...earlier, found]);
    return found;
  };
  // In a narrow window the list gives way to this, and takes the focus with it.
  const article = useRef<HTMLElement>(null);
  useEffect(() => article.current!.focus({ preventScroll: innerWidth >= NARROW }), []);

  return (
    <article class="card stack" aria-label="Finding" tabindex={-1} ref={article}>
      <div class="heading">
        <h2>
          {object.kind} {fullName(object)}
        </h2>
        <IconButton icon="close" label="Back to the findings" onClick={onClose} />
      </div>
      {!findings.length && <Notice tone="good">{rule} finds nothing in this object now.</Notice>}
      {findings.map((each) => (
        <p>
          <Verdict {...each} /> {each.message} {each.path && <small>{each.path}</small>}
        </p>
      ))}
      {policy && (
        <section class="stack" aria-label="Policy">
          <h3>{rule}</h3>
          {policy.description && <p>{policy.description}</p>}
          <div class="boxed">
            <Code text={policy.validate ?? ""} syntax="query" />
          </div>
        </section>
      )}
      <section class="stack" aria-label="Neighbours">
        <h3>The object and its neighbours</h3>
        {fault && <Failure fault={fault} />}
        {value && <Gaps found={value} />}
        <div class="panes card">
          {drawing ? (
            <Graph
              drawing={drawing}
              selected={shown && keyOf(shown)}
              onSelect={(ref) => setShown(refOf(ref))}
            />
          ) : (
            <div class="empty">{!fault && <Spinner />}</div>
          )}
          {shown && (
            <Inspector
              key={keyOf(shown)}
              object={shown}
              refresh={said}
              onExpand={expand}
              onClose={() => setShown(undefined)}
            />
          )}
        </div>
      </section>
    </article>
  );
}
