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
export type Difference = Change & { lines: string[]; hidden: boolean };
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

export type Plan = {
  watched: number;
  notes: string[];
  failures: string[];
  total: number;
  differences: Difference[];
};
