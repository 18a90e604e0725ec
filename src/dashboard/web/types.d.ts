// What the server sends.

type Status = "TODO" | "IN_PROGRESS" | "DONE" | "CANCELLED";
type Priority = "URGENT" | "HIGH" | "MEDIUM" | "LOW";

interface Session {
  name: string;
  access: "read" | "write" | "admin";
  canSignOut: boolean;
  heartbeatSeconds: number;
}

interface ToolResult {
  isError?: boolean;
  content?: { text?: string }[];
  structuredContent?: any;
}

type Markup = string | { tag: string; href?: string; start?: number; children?: Markup[] };

interface Fields {
  id: number;
  title: string;
  status: Status;
  priority: Priority;
  version: number;
  dueDate?: string | null;
  labels?: string[];
  assignee?: string;
  completedAt?: string;
}

interface Card extends Fields {
  moreLabels?: number;
  state?: "needsInput" | "blocked" | "waiting" | "importing";
  holder?: { agent: string; since: string };
}

interface Task extends Fields {
  description: string | null;
  details?: string;
  paths?: string[];
  parent?: number;
  blockedBy?: number[];
  recurrence?: string;
  externalId?: string;
  needsInput?: boolean;
  notReady?: string;
  truncated?: boolean;
  children?: { id: number }[];
  childCount?: number;
  notes: Note[];
  history?: HistoryEntry[];
  /** Set by the page: some of its notes or history have not been read. */
  hasMore?: boolean;
}

interface Note {
  at: string;
  author: string;
  kind?: "DONE" | "FAILED" | "RELEASED" | "NEEDS_INPUT";
  text: string;
  continues?: boolean;
}

interface Change {
  at: string;
  agent: string;
  action: string;
  field?: string;
  after?: string;
}

interface HistoryEntry extends Change {
  before?: string;
  continues?: boolean;
}

interface Activity extends Change {
  id: number;
  title: string;
}

interface Column {
  status: Status;
  /** Unknown under a filter. */ count?: number;
  hasMore: boolean;
  tasks: Card[];
}

interface Links {
  levels: Card[][];
  edges: [blocker: number, blocked: number][];
  isCut: boolean;
}

interface Claim {
  task: Card & Required<Pick<Card, "holder">>;
  heardAt: string;
  expiresAt: string;
  note?: string;
}

interface Question {
  task: Card;
  note?: Note;
}

interface DayCount {
  date: string;
  count: number;
}

interface Overdue {
  week: number;
  month: number;
  older: number;
  tasks: Card[];
}

interface FileReport {
  file?: string;
  skipped?: Record<string, number>;
  warnings?: string[];
}

interface Imported extends FileReport {
  totalTasks: number;
  format: string;
  preview?: Card[];
}

interface Job {
  jobId: string;
  status: "PENDING" | "RUNNING" | "COMPLETED" | "FAILED" | "CANCELLED";
  totalTasks: number;
  processedTasks: number;
  durationMs: number | null;
  tasksPerSecond: number | null;
  errorMessage: string | null;
  createdAt: string;
  agent: string;
  report?: FileReport;
}

interface BoardInput {
  view?: "board" | "agents" | "inbox" | "jobs" | "charts" | "projects" | "cards" | "links";
  ids?: number[];
  limit?: number;
}

/** The result of `mcp-tasks-board`. Each view fills in some of the optional fields. */
interface Board {
  project: string;
  today: string;
  now: string;
  counts: Record<Status, number>;
  agents: number;
  needsInput: number;
  importing: number;
  columns?: Column[];
  claims?: Claim[];
  activity?: Activity[];
  questions?: Question[];
  jobs?: Job[];
  finishedPerDay?: DayCount[];
  overdue?: Overdue;
  projects?: string[];
  cards?: Card[];
  links?: Links;
  /** Added by the list, from `mcp-tasks-find`. */
  nextCursor?: string;
}
