import { useEffect, useRef, useState } from "preact/hooks";
import { change, refAsParam, refInParam, type Params } from "../common/address";
import { faultOf, follow } from "../common/api";
import { useVisible } from "../common/hooks";
import type { Fault, Finding, Findings } from "../common/types";
import { Empty, Failure, Notice, Spinner, Warnings } from "../common/widgets";
import { count, figure, fullName } from "../common/words";
import { FindingDetails, Verdict } from "./details";
import { choices, FILTER_NAMES, FILTERS, passing } from "./filters";

const AT_A_TIME = 100;
const RETRY_MILLISECONDS = 3000;
const SOURCES = {
  cluster: "",
  library: "No policy is installed, so these come from the library's default set.",
  forbidden:
    "You may not list the cluster's policies, so these come from the library's default set.",
};

/** The last findings stay beside a failure, which says that they are no longer current. */
function useFindings(namespace: string) {
  const [state, setState] = useState<{ found?: Findings; fault?: Fault }>({});
  const [attempt, setAttempt] = useState(0);
  const visible = useVisible();
  useEffect(() => {
    if (!visible) return;
    const watching = new AbortController();
    const fail = (fault: Fault) => setState(({ found }) => ({ found, fault }));
    let timer: ReturnType<typeof setTimeout>;
    (async () => {
      const states = follow<Findings | Fault>("page/findings", { namespace }, watching.signal);
      for await (const each of states) "error" in each ? fail(each) : setState({ found: each });
    })().catch((error) => {
      if (watching.signal.aborted) return;
      fail(faultOf(error));
      timer = setTimeout(() => setAttempt(attempt + 1), RETRY_MILLISECONDS);
    });
    return () => (watching.abort(), clearTimeout(timer));
  }, [namespace, visible, attempt]);
  return state;
}

export function FindingsPage({ namespace, params }: { namespace: string; params: Params }) {
  const { found, fault } = useFindings(namespace);
  return (
    <main class="findings-page">
      {fault && <Failure fault={fault} />}
      {found ? (
        <Listing found={found} params={params} />
      ) : (
        !fault && (
          <Empty title="Judging the cluster">
            <Spinner />
          </Empty>
        )
      )}
    </main>
  );
}

function Listing({ found, params }: { found: Findings; params: Params }) {
  const { findings, policies, total, faults } = found;
  const [room, setRoom] = useState(AT_A_TIME);
  const listed = passing(findings, params);
  const [rule, object] = [params.policy, refInParam(params.object)];
  const isChosen = (each: Finding) =>
    each.rule === rule && refAsParam(each.object) === params.object;

  // Closing a finding hands the focus back to its place in the list.
  const opener = useRef<HTMLElement>(undefined);
  useEffect(() => void (object || opener.current?.focus()), [params.object]);
  const open = (each: Finding, button: HTMLElement) => {
    opener.current = button;
    change("findings", { policy: each.rule, object: refAsParam(each.object) });
  };

  return (
    <>
      <div class="overview stack">
        {SOURCES[found.source] && <Notice>{SOURCES[found.source]}</Notice>}
        {found.only && (
          <Notice>You may not look in all namespaces, so these are only from {found.only}.</Notice>
        )}
        {faults.length > 0 && <Failure fault={{ error: faults.join("\n") }} />}
        <Warnings notices={found.notices} />
        {findings.length < total && (
          <Notice tone="pending">
            These are the {figure(findings.length)} most severe of {figure(total)} findings. The
            command kubewright scan gives all.
          </Notice>
        )}
        <div class="toolbar">
          {FILTER_NAMES.map((name) => (
            <select
              aria-label={FILTERS[name].label}
              value={params[name] ?? ""}
              onChange={(e) => change("findings", { [name]: e.currentTarget.value || undefined })}
            >
              <option value="">{FILTERS[name].all}</option>
              {choices(findings, params, name).map(([value, n]) => (
                <option key={value} value={value}>
                  {value} ({figure(n)})
                </option>
              ))}
            </select>
          ))}
          <span class="summary" role="status">
            {count(listed.length, "finding")}
          </span>
        </div>
      </div>
      <div class="listing">
        {listed.length > 0 ? (
          <nav class="card" aria-label="Findings">
            {listed.slice(0, room).map((each) => (
              <button
                key={JSON.stringify(each)}
                class="choice"
                aria-current={isChosen(each)}
                onClick={(event) => open(each, event.currentTarget)}
              >
                <strong>
                  {each.object.kind} {fullName(each.object)}
                </strong>
                <Verdict {...each} />
                <small>
                  {each.rule} · {each.message}
                </small>
              </button>
            ))}
            {listed.length > room && (
              <button class="quiet" onClick={() => setRoom(room + AT_A_TIME)}>
                Show more
              </button>
            )}
          </nav>
        ) : (
          <Empty title={findings.length ? "No finding fits these filters" : "Nothing was found"}>
            {!findings.length && faults.length > 0 && "Not every policy could be checked."}
          </Empty>
        )}
        {rule && object && (
          <FindingDetails
            key={rule + params.object}
            rule={rule}
            object={object}
            findings={findings.filter(isChosen)}
            policy={Object.hasOwn(policies, rule) ? policies[rule] : undefined}
            onClose={() => change("findings", { policy: undefined, object: undefined })}
          />
        )}
      </div>
    </>
  );
}
