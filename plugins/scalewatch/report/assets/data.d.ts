// What the scripts read: the data files, as report/pages/ writes them, and the address.

declare const Plotly: any;

type State = Record<string, any> & {
  testbed: string[];
  variant: string[];
  placements: string[];
  hide: string[];
};

interface Slot {
  label: string;
  commit: string | null;
  run: string;
  subject: string;
  date: string | null;
  tags: string[];
  build_failed: boolean;
  /** Absent from a study that an earlier release has published. */
  notes?: string[];
}

interface Timeline {
  slots: Slot[];
  runIds: string[];
  runs: any[];
  slotsPerSnapshot: number;
  /** These name data files. */
  found: string;
  caused: string;
  unmeasured: string;
  lines: string;
  /** Absent from a study that an earlier release has published. */
  confirmed?: string;
  snapshots: string[];
}

/** The series key, and the words for it. */
interface Series {
  benchmark: string;
  version: string;
  params: string;
  scaling: "strong" | "weak" | null;
  nodes: number;
  ranks: number;
  threads: number;
  device: string;
  devices_per_node: number;
  copies: number;
  variant: string;
  cluster: string;
  testbed: string | null;
  metric: string;
  components: string;
  case: string;
  placement: string;
  machine: string;
  unit: string;
  better: "lower" | "higher";
  /** How far the logarithms of two points must differ to count. */
  margin: number | null;
  /** How far they may differ by noise alone. */
  chance?: number | null;
  /** Only a series of the branch's history has these. */
  id?: string;
  retired?: boolean;
}

interface Change {
  slot: number;
  /** That of the last value at the old level. */
  slotBefore: number;
  ratio: number | null;
  before: number;
  after: number;
  reading: "worse" | "better";
  state: "stands" | "return" | "undone" | "retired";
}

/** A series with its points. The arrays are of the length of `slots`. */
interface Line extends Series {
  placementParts: string[];
  /** The placement without its variant. */
  shape: string;
  workers: number;
  curve: number;
  parameters: Record<string, unknown>;
  slots: number[];
  values: (number | null)[];
  runs: number[];
  speedup?: (number | null)[];
  efficiency?: (number | null)[];
  relative?: (number | null)[];
  ranges?: { start: number; lows: (number | null)[]; highs: (number | null)[] };
  problems: Record<number, [status: string, error: number]>;
  repeats: [slot: number, value: number][];
  changes: Change[];
  median: number | null;
  band: number | null;
  source: string | null;
  shared: boolean;
  rankValues?: { slot: number; values: number[] };
}

interface Point {
  line: Line;
  index: number;
  slot: number;
  value: number | null;
  low?: number | null;
  high?: number | null;
  speedup?: number | null;
  efficiency?: number | null;
  relative?: number | null;
  status: string;
  error: string;
  way?: number;
}

interface Model {
  lines: string[];
  /** The slot that it was fitted at, and all that it stands for. */
  slot: number;
  slots: number[];
  serialFraction: number;
  growth: "log" | "linear" | null;
  misfit: number;
  prediction: { nodes: number; time: number; low: number; high: number };
  nodes: number[];
  values: number[];
}

interface Advice {
  /** An index into the options. */
  option: number | null;
  reason: string;
}

interface Sizing {
  lines: string[];
  slot: number;
  /** The figures of one call at each placement. */
  options: any[];
  /** By the efficiency in percent. */
  keeping: Record<string, Advice>;
  leastEnergy: Advice;
}

interface Benchmark {
  lines: Line[];
  primary: string;
  /** The reference first. */
  variants: string[];
  errors: string[];
  /** For each error, a number that those of one fault share. */
  ways?: number[];
  models: Model[];
  /** Absent from a study that an earlier release has published. */
  sizings?: Sizing[];
  confirmed: any[];
  notices: string;
}

/** What the address selects of a benchmark. */
type View = ReturnType<typeof benchmarkView>;
