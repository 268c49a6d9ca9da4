// What the server sends. The Rust side is in ../rows.rs, ../transcript.rs and ../sockets.rs.

interface Row {
  id: string;
  name: string | null;
  title: string;
  agent: string;
  directory: string;
  status: string;
  state: string;
  is_live: boolean;
  started_at: string;
  ended_at: string | null;
  turns: number;
  cost_usd: number | null;
  cost: string | null;
  is_cost_whole: boolean;
  parent: string | null;
  race: string | null;
  is_isolated: boolean;
  denials: number;
  verdict: "PASS" | "FAIL" | null;
  request: Asking | null;
  unproven: string | null;
}

interface Asking {
  id: string;
  text: string;
  is_diff: boolean;
  prefix: string | null;
  fields: { label: string; choices: string[] }[] | null;
}

type Answer =
  | { action: "allow"; request: string; always: boolean; answers: string[] }
  | { action: "deny"; request: string; reason: string };

type Action = Answer | { action: "cancel" | "undo" | "redo" } | { action: "send"; text: string };

interface Details {
  facts: string[];
  error: string | null;
  remarks: string[];
  check: Judged | null;
  review: Judged | null;
}

interface Judged {
  passed: boolean;
  heading: string;
  body: string;
  task: string | null;
}

interface Diff {
  total: string;
  files: string[];
  patch: string;
  notes: string[];
}

type Prose = string | { tag: keyof HTMLElementTagNameMap; href?: string; start?: number; children: Prose[] };

type Block = { kind: string; text: string } | { prose: Prose[] };

interface Stretch {
  from_line: number;
  to_line: number;
  total_lines: number;
  blocks: Block[];
}

interface TerminalRow {
  id: string;
  command: string;
  directory: string;
  state: string;
  is_alive: boolean;
  wants_password: boolean;
  started_at: string;
}

interface Span {
  text: string;
  ink: string;
  paper: string;
  styles: string[];
}

interface Branch {
  depth: number;
  name: string;
  detail: string;
  restarts: number | null;
}

interface Surroundings {
  can_act: boolean;
  state_dir: string;
  warnings: string[];
  terminals: TerminalRow[];
  tree: Branch[] | null;
}

interface Overview extends Surroundings {
  is_whole: boolean;
  rows: Row[];
  removed: string[];
}

interface World extends Surroundings {
  rows: Map<string, Row>;
}

/** What fills the main pane. */
interface Pane {
  element: HTMLElement;
  update(world: World): void;
  close(): void;
}

/** A long list goes in as one, since a call takes only so many arguments. */
type Child = Node | string | null | undefined | false | Child[];

interface HostContext {
  theme?: "light" | "dark";
  styles?: { variables?: Record<string, string | undefined> };
}
