/** The life of a query: asked, answered or proposed, confirmed, kept live, expanded. */
import { useEffect, useRef, useState } from "preact/hooks";
import { call, faultOf, follow } from "../common/api";
import { useVisible } from "../common/hooks";
import type { Fault, Picture, Proposal, Ref, View } from "../common/types";
import { keyOf } from "../common/words";
import { remember } from "./history";

export type Asked = { query: string; namespace: string; reveal: boolean };
export type Outcome = {
  asked: Asked;
  view?: View;
  fault?: Fault;
  proposal?: Proposal;
  writes?: boolean;
  expanded?: Ref[];
};
export type Running = ReturnType<typeof useRunning>;

export function useRunning() {
  const [outcome, setOutcome] = useState<Outcome>();
  const [busy, setBusy] = useState<"reading" | "writing">();
  const [live, setLive] = useState(false);
  const asking = useRef<AbortController>(undefined);
  const visible = useVisible();

  /** Changes the outcome, unless another query has taken its place. */
  const amend = (asked: Asked, change: (now: Outcome) => Partial<Outcome>) =>
    setOutcome((now) => (now?.asked === asked ? { ...now, ...change(now) } : now));

  function stop() {
    asking.current?.abort();
    setBusy(undefined);
  }

  async function run(asked: Asked) {
    if (busy === "writing" || !asked.query.trim()) return;
    stop();
    const { signal } = (asking.current = new AbortController());
    setBusy("reading");
    try {
      const answer = await call<View | { proposal: Proposal }>("page/run", asked, signal);
      const writes = "proposal" in answer || "written" in answer;
      setOutcome({ asked, writes, ...("proposal" in answer ? answer : { view: answer }) });
      // Such a query may hold a Secret's value in its text.
      if (!asked.reveal && !(writes && /secret|stringData/i.test(asked.query)))
        remember(asked.query);
    } catch (error) {
      if (signal.aborted) return;
      setOutcome({ asked, fault: faultOf(error) });
    }
    setBusy(undefined);
  }

  async function confirm() {
    const { asked, proposal } = outcome!;
    setBusy("writing");
    const done = await call<View>("page/confirm", { ticket: proposal!.ticket }).then(
      (view) => ({ view }),
      (error) => ({ fault: faultOf(error) }),
    );
    setOutcome({ asked, writes: true, ...done });
    setBusy(undefined);
  }

  async function expand(ref: Ref) {
    const { asked } = outcome!;
    const picture = await call<Picture>("page/neighbours", ref);
    amend(asked, ({ view, expanded = [] }) => ({
      expanded: [...expanded.filter((each) => keyOf(each) !== keyOf(ref)), ref],
      view: view && { ...view, expansions: [...(view.expansions ?? []), picture] },
    }));
    return picture;
  }

  const canBeLive = Boolean(outcome?.view && !outcome.writes);
  // A browser has six connections for each site, so a tab out of sight gives its own back.
  const following = live && canBeLive && visible;
  useEffect(() => {
    if (!following) return;
    const { asked, expanded } = outcome!;
    const watching = new AbortController();
    (async () => {
      const states = follow<View | Fault>("page/live", { ...asked, expanded }, watching.signal);
      for await (const state of states) {
        amend(asked, () =>
          "error" in state ? { fault: state } : { view: state, fault: undefined },
        );
      }
    })().catch((error) => {
      if (watching.signal.aborted) return;
      amend(asked, () => ({ fault: faultOf(error) }));
      setLive(false);
    });
    return () => watching.abort();
  }, [following, outcome?.asked, outcome?.expanded]);

  const dismiss = () => setOutcome((now) => now && { ...now, proposal: undefined });
  return { outcome, busy, run, stop, confirm, dismiss, expand, live, setLive, canBeLive };
}
