import { constants, copyFile } from "node:fs/promises";
import { join } from "node:path";
import { messageOf, UserError } from "../../../runtime/errors.ts";
import { packageRoot } from "../../package-root.ts";

export async function initCommand({ file }: { file: string }): Promise<void> {
  await copyFile(join(packageRoot, "models", "vae.ts"), file, constants.COPYFILE_EXCL).catch(
    (error: NodeJS.ErrnoException) => {
      const reason =
        error.code === "EEXIST" ? "exists, and is left alone" : `could not be written (${messageOf(error)})`;
      throw new UserError(`${file} ${reason}. Name another: aec init other.ts`);
    },
  );
  console.log(`Wrote ${file}. Next: aec compile ${file}`);
}
