/** The life of a query: asked, answered or proposed, confirmed, kept live, expanded. */
import { useEffect, useRef, useState } from "preact/hooks";
import { change } from "../common/address";
import { call, faultOf, follow } from "../common/api";
import { useVisible } from "../common/hooks";
import type { Fault, Picture, Proposal, Ref, View } from "../common/types";
import { keyOf } from "../common/words";
import { remember } from "./history";
import { isPrivate } from "./privacy";

export type Asked = {
  query: string;
  namespace: string;
  reveal: boolean;
  /** Nobody has pressed Run for it, so a write is not even tried. */
  onlyReads?: boolean;
};
export type Outcome = {
  asked: Asked;
  /** The name under which the console holds the whole result. */
  run: string;
  /** Whether the address may hold the query. */
  isShared?: boolean;
  held?: boolean;
  view?: View;
  fault?: Fault;
  proposal?: Proposal;
  writes?: boolean;
  expanded?: Ref[];
};
export type Running = ReturnType<typeof useRunning>;

type Answer = View | { proposal: Proposal; hidden: boolean } | { held: true };

const newName = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** `onAnswer` is told of each run that has ended, also with a failure. */
export function useRunning(live: boolean, onAnswer: (outcome: Outcome) => void) {
  const [outcome, setOutcome] = useState<Outcome>();
  const [busy, setBusy] = useState<"reading" | "writing">();
  const asking = useRef<AbortController>(undefined);
  const visible = useVisible();
  const setLive = (to: boolean) => change("query", { live: to ? "1" : undefined }, true);

  /** Changes the outcome, unless another query has taken its place. */
  const amend = (asked: Asked, change: (now: Outcome) => Partial<Outcome>) =>
    setOutcome((now) => (now?.asked === asked ? { ...now, ...change(now) } : now));

  function stop() {
    asking.current?.abort();
    setBusy(undefined);
  }

  /** `isLinked` says that the query is from the address. */
  async function run(asked: Asked, isLinked = false) {
    if (busy === "writing" || !asked.query.trim()) return;
    stop();
    const { signal } = (asking.current = new AbortController());
    setBusy("reading");
    const naming = { run: newName(), replaces: outcome?.run };
    const next: Outcome = { asked, run: naming.run };
    // Showing values changes nothing of what was found out about the query's text.
    const wasShared = Boolean(outcome?.isShared && outcome.asked.query === asked.query);
    try {
      const answer = await call<Answer>("page/run", { ...asked, ...naming }, signal);
      if ("held" in answer) Object.assign(next, { held: true, writes: true, isShared: wasShared });
      else {
        next.writes = "proposal" in answer || "written" in answer;
        if ("proposal" in answer) next.proposal = answer.proposal;
        else next.view = answer;
        next.isShared = asked.reveal
          ? wasShared
          : !isPrivate(asked.query, next.writes, answer.hidden);
        if (next.isShared && !asked.onlyReads) remember(asked.query);
      }
    } catch (error) {
      if (signal.aborted) return;
      Object.assign(next, { fault: faultOf(error), isShared: wasShared });
    }
    next.isShared ||= isLinked;
    setOutcome(next);
    setBusy(undefined);
    if (!isLinked) onAnswer(next);
  }

  async function confirm() {
    const { proposal, ...rest } = outcome!;
    setBusy("writing");
    const done = await call<View>("page/confirm", { ticket: proposal!.ticket, run: rest.run }).then(
      (view) => ({ view }),
      (error) => ({ fault: faultOf(error) }),
    );
    setOutcome({ ...rest, ...done });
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
    const { asked, expanded, run } = outcome!;
    const watching = new AbortController();
    (async () => {
      const states = follow<View | Fault>(
        "page/live",
        { ...asked, expanded, run },
        watching.signal,
      );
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
  const clear = () => (stop(), setOutcome(undefined));
  return { outcome, busy, run, stop, clear, confirm, dismiss, expand, live, setLive, canBeLive };
}
