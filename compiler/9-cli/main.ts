#!/usr/bin/env node
import { AecError, UserError } from "../../runtime/errors.ts";
import { program } from "./program.ts";

try {
  await program(process.argv.slice(2)).parseAsync();
} catch (error) {
  // Anything else is a fault of ours, and its stack is what a report of it needs.
  console.error(error instanceof AecError ? error.message : error);
  process.exitCode = error instanceof UserError ? 2 : 1;
}
