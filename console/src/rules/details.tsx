import { Code } from "../common/code";
import { ACTIONS } from "../common/diffs";
import type { ChangeRecord, Health, Rule } from "../common/types";
import { Badge, Notice } from "../common/widgets";
import { ago, figure, fullName, refOf, sentence } from "../common/words";
import { PlanSection } from "./plan";

const QUERIES = ["reconcile", "onCreate", "onUpdate", "onDelete", "onSchedule"];

type Entry = Health & { time: string; object: string; detail?: string };

const entryOf = ({ action, fields, ...change }: ChangeRecord): Entry => ({
  ...change,
  state: ACTIONS[action]?.state ?? "none",
  note: action,
  detail: fields?.join(", "),
});

export function RuleDetails({ rule }: { rule: Rule }) {
  const { spec, status } = rule;
  const facts = {
    Watches: `${spec.resourceKinds?.join(", ") ?? spec.resourceKind ?? "only its schedule"}${spec.namespace ? ` in ${spec.namespace}` : ""}`,
    "Runs as": String(spec.serviceAccountName || "the operator"),
    Runs: figure(status.runs ?? 0),
    Changes: figure(status.changes ?? 0),
    Errors: figure(status.errors ?? 0),
    "Last run": status.lastExecutionTime ? ago(status.lastExecutionTime) : "never",
  };
  const failures = (status.recentFailures ?? []).map(({ reason, message, ...rest }): Entry => ({
    ...rest,
    state: "bad",
    note: reason,
    detail: message,
  }));
  return (
    <article class="card stack">
      <div class="heading">
        <h2>{fullName(rule)}</h2>
        <Badge {...rule} />
      </div>
      {rule.message && (
        <Notice tone={rule.state === "good" ? "none" : rule.state}>
          {rule.unattended ? sentence(rule.message) : rule.message}
        </Notice>
      )}
      <dl>
        {Object.entries(facts).map(([term, value]) => (
          <div>
            <dt>{term}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
      {QUERIES.filter((field) => spec[field]).map((field) => (
        <section class="stack">
          <h3>{field === "onSchedule" ? `${field}: ${spec.schedule}` : field}</h3>
          <div class="boxed">
            <Code text={String(spec[field])} syntax="query" />
          </div>
        </section>
      ))}
      <Log title="Recent errors" entries={failures} />
      <Log title="Recent changes" entries={(status.recentChanges ?? []).map(entryOf)} />
      <Log title="Held back by dryRun" entries={(status.wouldChange ?? []).map(entryOf)} />
      <PlanSection path="page/plan" subject={refOf(rule)} />
    </article>
  );
}

function Log({ title, entries }: { title: string; entries: Entry[] }) {
  if (!entries.length) return null;
  return (
    <section class="stack" aria-label={title}>
      <h3>{title}</h3>
      <ol class="log">
        {entries
          .toSorted((a, b) => b.time.localeCompare(a.time))
          .map((entry) => (
            <li>
              <Badge {...entry} />
              <span>
                {entry.object} <small>{entry.detail}</small>
              </span>
              <time title={entry.time}>{ago(entry.time)}</time>
            </li>
          ))}
      </ol>
    </section>
  );
}
