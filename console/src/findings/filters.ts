import type { Params } from "../common/address";
import type { Finding } from "../common/types";

export const SEVERITIES = ["critical", "high", "medium", "low", "info"];
const CLUSTER_WIDE = "(cluster-wide)";

/** Each is a parameter of the address. A Namespace's own findings go with those in it. */
export const FILTERS = {
  severity: { label: "Severity", all: "All severities", of: (each: Finding) => each.severity },
  rule: { label: "Rule", all: "All rules", of: (each: Finding) => each.rule },
  namespace: {
    label: "Namespace",
    all: "All namespaces",
    of: ({ object }: Finding) =>
      object.namespace || (object.kind === "Namespace" ? object.name : CLUSTER_WIDE),
  },
};
export type Filter = keyof typeof FILTERS;
export const FILTER_NAMES = Object.keys(FILTERS) as Filter[];

export const passing = (findings: Finding[], params: Params, except?: Filter) =>
  findings.filter((each) =>
    FILTER_NAMES.every(
      (name) => name === except || !params[name] || FILTERS[name].of(each) === params[name],
    ),
  );

/** A filter's values, each with how many findings it would leave. The chosen one always stays. */
export function choices(findings: Finding[], params: Params, filter: Filter) {
  const counts = new Map<string, number>(params[filter] ? [[params[filter], 0]] : []);
  for (const value of passing(findings, params, filter).map(FILTERS[filter].of))
    counts.set(value, (counts.get(value) ?? 0) + 1);
  const rank = (value: string) => (filter === "severity" ? SEVERITIES.indexOf(value) : 0);
  return [...counts].sort(([a], [b]) => rank(a) - rank(b) || a.localeCompare(b));
}
