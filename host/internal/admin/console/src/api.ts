// The answers of the admin API that more than one file reads. docs/admin.md describes them.

export interface Plugin {
  file: string;
  name?: string;
  version?: string;
  state: string;
  problem?: string;
  difference?: string;
  paused: boolean;
  can_roll_back: boolean;
  calls: number;
  time_ms: number;
  faults: number;
  memory_bytes: number;
  state_bytes: number;
}

export interface Type {
  name: string;
  schema: string;
  kind: "message" | "class";
  doc?: string;
  from: string[];
  reply?: string;
  example: unknown;
  emitters: { plugin: string; declared: boolean; seen: string[] }[];
  listeners: { plugin: string; listener: string; phase: string; state: string; calls: number }[];
}

export function operatorMaySend(type: Type): boolean {
  return type.kind === "message" && !type.from.includes("host");
}
