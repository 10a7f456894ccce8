import { useState } from "preact/hooks";
import { faultOf } from "../common/api";
import { Code } from "../common/code";
import { useAnswer } from "../common/hooks";
import type { Fault, Picture, Ref } from "../common/types";
import {
  CopyButton,
  Failure,
  Icon,
  IconButton,
  Notice,
  Secrecy,
  Spinner,
  Tabs,
} from "../common/widgets";
import { figure, fullName } from "../common/words";
import { Why } from "./why";

const TABS = ["Manifest", "Why"] as const;

type Props = { object: Ref; refresh: unknown; onExpand: () => Promise<Picture>; onClose(): void };

export function Inspector({ object, refresh, onExpand, onClose }: Props) {
  const [reveal, setReveal] = useState(false);
  const [tab, setTab] = useState<(typeof TABS)[number]>("Manifest");
  const [expansion, setExpansion] = useState<{ busy?: true; found?: Picture; fault?: Fault }>({});
  const { value, fault } = useAnswer<{ yaml: string; hidden: boolean }>(
    "page/object",
    { ...object, reveal },
    refresh,
  );
  const expand = () => {
    setExpansion({ busy: true });
    onExpand().then(
      (found) => setExpansion({ found }),
      (error) => setExpansion({ fault: faultOf(error) }),
    );
  };
  const failure = fault ?? expansion.fault;
  return (
    <aside class="inspector" aria-label="Object">
      <header>
        <h2>
          <small>{object.kind}</small>
          {fullName(object)}
        </h2>
        <IconButton icon="close" label="Close" onClick={onClose} />
      </header>
      <div class="toolbar">
        <Tabs names={TABS} shown={tab} onShow={setTab} />
        <button class="small" disabled={expansion.busy} onClick={expand}>
          {expansion.busy ? <Spinner /> : <Icon name="plus" />} Expand neighbours
        </button>
        {value && tab === "Manifest" && <CopyButton text={value.yaml} />}
      </div>
      {failure && <Failure fault={failure} />}
      {expansion.found && <Gaps found={expansion.found} />}
      {tab === "Manifest" && (reveal || value?.hidden) && (
        <Secrecy shown={reveal} onChange={setReveal} />
      )}
      <div class="scroller" tabindex={0}>
        {tab === "Why" ? (
          <div class="why stack">
            <Why object={object} refresh={value?.yaml} />
          </div>
        ) : (
          value && <Code text={value.yaml} syntax="yaml" />
        )}
      </div>
    </aside>
  );
}

/** What an expansion does not show. Its own object counts among its nodes. */
export function Gaps({ found: { nodes, total, forbidden = [] } }: { found: Picture }) {
  const gaps = [
    total <= 1 && "No neighbours were found.",
    nodes.length < total && `Showing ${figure(nodes.length - 1)} of ${figure(total - 1)}.`,
    forbidden.length > 0 && `You may not read ${forbidden.join(", ")}.`,
  ].filter(Boolean);
  return gaps.length ? <Notice tone="pending">{gaps.join(" ")}</Notice> : null;
}
