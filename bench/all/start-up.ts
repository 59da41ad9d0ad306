import { AEC } from "../timing.ts";
import type { Race } from "./race.ts";
import { command } from "./sides.ts";

function startUp(milliseconds: number, ...words: string[]): Race {
  return {
    name: `CLI ${words.join(" ")}`,
    goals: [{ against: { milliseconds }, ratio: 1 }],
    sides: async () => [command("aec", () => [...AEC, ...words])],
  };
}

export function startUpRaces(): Race[] {
  return [startUp(150, "--help"), startUp(600, "check", "models/vae.ts")];
}
