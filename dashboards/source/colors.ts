// Every state has one color on all dashboards, and nothing else has it.
export const COLORS = {
  running: "green",
  stolen: "purple",
  throttled: "orange",
  contention: "red",
  wakeup: "blue",
  neutral: "text",
  // Lines that stand for pods, nodes and the like. They show on both themes.
  pink: "#E356B0",
  teal: "#12B5B0",
  yellow: "#C9B208",
  brown: "#9C6B45",
  grey: "#8E98A8",
} as const;

export type Color = keyof typeof COLORS;

export const STATES = ["running", "stolen", "throttled", "contention", "wakeup"] as const;
export const PALETTE = ["pink", "teal", "yellow", "brown", "grey"] as const;
