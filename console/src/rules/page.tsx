import { useEffect, useState } from "preact/hooks";
import { useAnswer, useVisible } from "../common/hooks";
import type { Rule } from "../common/types";
import { Badge, Empty, Failure, Notice } from "../common/widgets";
import { keyOf } from "../common/words";
import { RuleDetails } from "./details";

const REFRESH_MILLISECONDS = 2000;

type Listing = { installed: boolean; rules: Rule[]; only: string };

export function RulesPage({ namespace }: { namespace: string }) {
  const [round, setRound] = useState(0);
  const [chosen, setChosen] = useState<string>();
  const path = `page/rules?${new URLSearchParams({ namespace })}`;
  const answer = useAnswer<Listing>(path, undefined, round);
  const visible = useVisible();
  useEffect(() => {
    if (!visible || !(answer.value || answer.fault)) return;
    const timer = setTimeout(() => setRound((n) => n + 1), REFRESH_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [answer, visible]);

  const { installed, rules = [], only } = answer.value ?? {};
  const rule = rules.find((each) => keyOf(each) === chosen) ?? rules.at(0);
  return (
    <main class="rules-page">
      {answer.fault && <Failure fault={answer.fault} />}
      {only && <Notice>You may not list all rules, so these are only those in {only}.</Notice>}
      {installed === false && (
        <Empty title="This cluster has no DynamicOperator kind">
          Install it with <code>kubewright crds | kubectl apply --server-side -f -</code>
        </Empty>
      )}
      {installed && !rule && (
        <Empty title="No rules yet">
          Write a query that changes something, and choose “Turn this query into a rule”.
        </Empty>
      )}
      {rule && (
        <div class="rules">
          <nav class="card" aria-label="Rules">
            {rules.map((each) => (
              <button
                key={keyOf(each)}
                class="choice"
                aria-current={each === rule}
                onClick={() => setChosen(keyOf(each))}
              >
                <strong>{each.name}</strong>
                <Badge {...each} />
                <small>
                  {each.namespace} ·{" "}
                  {each.spec.resourceKinds?.join(", ") ?? each.spec.resourceKind ?? "on a schedule"}
                </small>
              </button>
            ))}
          </nav>
          <RuleDetails key={keyOf(rule)} rule={rule} />
        </div>
      )}
    </main>
  );
}
