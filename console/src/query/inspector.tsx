import { useState } from "preact/hooks";
import { faultOf } from "../common/api";
import { Code } from "../common/code";
import { useAnswer } from "../common/hooks";
import type { Fault, Picture, Ref } from "../common/types";
import { CopyButton, Failure, Icon, IconButton, Notice, Secrecy, Spinner } from "../common/widgets";
import { figure, fullName } from "../common/words";

type Props = { object: Ref; refresh: unknown; onExpand: () => Promise<Picture>; onClose(): void };

export function Inspector({ object, refresh, onExpand, onClose }: Props) {
  const [reveal, setReveal] = useState(false);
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
        <button class="small" disabled={expansion.busy} onClick={expand}>
          {expansion.busy ? <Spinner /> : <Icon name="plus" />} Expand neighbours
        </button>
        {value && <CopyButton text={value.yaml} />}
      </div>
      {failure && <Failure fault={failure} />}
      {expansion.found && <Gaps found={expansion.found} />}
      {(reveal || value?.hidden) && <Secrecy shown={reveal} onChange={setReveal} />}
      <div class="scroller" tabindex={0}>
        {value && <Code text={value.yaml} syntax="yaml" />}
      </div>
    </aside>
  );
}

/** What an expansion does not show. Its own object counts among its nodes. */
function Gaps({ found: { nodes, total, forbidden = [] } }: { found: Picture }) {
  const gaps = [
    total <= 1 && "No neighbours were found.",
    nodes.length < total && `Showing ${figure(nodes.length - 1)} of ${figure(total - 1)}.`,
    forbidden.length > 0 && `You may not read ${forbidden.join(", ")}.`,
  ].filter(Boolean);
  return gaps.length ? <Notice tone="pending">{gaps.join(" ")}</Notice> : null;
}
