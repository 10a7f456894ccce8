/** What src/kubewright/web/routes/page.py answers. */

export type Settings = { context: string; namespace: string; dryRun: boolean; readOnly: boolean };

export type Ref = { apiVersion: string; kind: string; namespace: string; name: string };
export type Health = { state: "good" | "pending" | "bad" | "none"; note: string };

export type Picture = {
  nodes: (Ref & Health)[];
  edges: { from: number; to: number; rule: string }[];
  total: number;
  forbidden?: string[];
};

export type Cell = string | Ref | null;
export type Result = {
  columns: string[];
  rows: Cell[][];
  total: number;
  document: { json: string; yaml: string; shown: number; total: number };
  graph: Picture | null;
};

export type Change = Ref & { action: "created" | "patched" | "deleted"; context?: string };
export type Difference = Change & {
  lines: string[];
  hidden: boolean;
  dependents?: { kinds: Record<string, number>; named: Ref[] };
};
export type Proposal = { differences: Difference[]; ticket: string | null; notices: string[] };

export type View = {
  results: Result[];
  hidden: boolean;
  notices: string[];
  written?: Change[];
  expansions?: Picture[];
};

export type Place = { line: number; column: number; length: number; message: string };
export type Fault = {
  error: string;
  at?: Place;
  stopped?: string;
  hidden?: boolean;
  written?: Change[];
};

export type ChangeRecord = {
  time: string;
  action: Change["action"];
  object: string;
  fields?: string[];
};
export type Rule = Ref &
  Health & {
    message: string;
    unattended: boolean;
    spec: { resourceKind?: string; resourceKinds?: string[]; [field: string]: unknown };
    status: {
      runs?: number;
      changes?: number;
      errors?: number;
      lastExecutionTime?: string;
      recentChanges?: ChangeRecord[];
      wouldChange?: ChangeRecord[];
      recentFailures?: { time: string; object: string; reason: string; message: string }[];
    };
  };

export type Explanation = {
  rules: Record<string, Record<"relations" | "changes" | "findings" | "stops", string[]>>;
  unread: string[];
};

export type Finding = {
  rule: string;
  object: Ref;
  result: "fail" | "skip" | "error";
  severity: string;
  message: string;
  path: string;
};
export type PolicyText = { description: string | null; validate: string | null };
export type Findings = {
  source: "cluster" | "library" | "forbidden";
  only: string;
  policies: Record<string, PolicyText>;
  findings: Finding[];
  total: number;
  notices: string[];
  faults: string[];
};

export type Plan = {
  watched: number;
  notes: string[];
  failures: string[];
  total: number;
  differences: Difference[];
};
