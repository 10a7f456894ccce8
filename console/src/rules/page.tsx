import { useEffect, useState } from "preact/hooks";
import { change } from "../common/address";
import { useAnswer, useVisible } from "../common/hooks";
import type { Rule } from "../common/types";
import { Badge, Empty, Failure, Notice } from "../common/widgets";
import { count, fullName, keyOf, sentence } from "../common/words";
import { RuleDetails } from "./details";

const REFRESH_MILLISECONDS = 2000;

type Listing = { installed: boolean; rules: Rule[]; only: string; doubt?: string };

export function RulesPage({ namespace, chosen }: { namespace: string; chosen?: string }) {
  const [round, setRound] = useState(0);
  const path = `page/rules?${new URLSearchParams({ namespace })}`;
  const answer = useAnswer<Listing>(path, undefined, round);
  const visible = useVisible();
  useEffect(() => {
    if (!visible || !(answer.value || answer.fault)) return;
    const timer = setTimeout(() => setRound((n) => n + 1), REFRESH_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [answer, visible]);

  const { installed, rules = [], only, doubt } = answer.value ?? {};
  const rule = rules.find((each) => fullName(each) === chosen) ?? rules.at(0);
  const unattended = rules.filter((each) => each.unattended).length;
  return (
    <main class="rules-page">
      {answer.fault && <Failure fault={answer.fault} />}
      {only && <Notice>You may not list all rules, so these are only those in {only}.</Notice>}
      {unattended > 0 && (
        <Notice tone="bad">
          {count(unattended, "rule")} {unattended > 1 ? "have" : "has"} no running operator. Nothing
          is watched or repaired for {unattended > 1 ? "them" : "it"}.
        </Notice>
      )}
      {doubt && <Notice tone="pending">{sentence(doubt)}</Notice>}
      {installed && chosen && rule && fullName(rule) !== chosen && (
        <Notice>There is no rule {chosen}.</Notice>
      )}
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
        <div class="listing">
          <nav class="card" aria-label="Rules">
            {rules.map((each) => (
              <button
                key={keyOf(each)}
                class="choice"
                aria-current={each === rule}
                onClick={() => change("rules", { rule: fullName(each) })}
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
