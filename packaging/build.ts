// Writes dist/, which only the npm package uses: JavaScript, the shell scripts beside it, and one file of types.
import { cpSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { format } from "prettier";
import ts from "typescript";
import { declarationsOf } from "./declarations";

const root = join(__dirname, "..");
const folders = ["cli", "cluster", "components"];

function compile(outDir: string): ts.Program {
  const config = ts.readConfigFile(join(root, "tsconfig.json"), (file) => ts.sys.readFile(file)).config as object;
  const { fileNames, options } = ts.parseJsonConfigFileContent({ ...config, include: folders }, ts.sys, root);
  // `npm run typecheck` checks the types, and nobody who installs should wait for that again.
  const emitting = { noEmit: false, noCheck: true, resolveJsonModule: false, rootDir: root, outDir };
  return ts.createProgram(fileNames, { ...options, ...emitting });
}

async function build(dist: string): Promise<void> {
  rmSync(dist, { recursive: true, force: true });
  const program = compile(dist);
  const [problem] = [...program.getSyntacticDiagnostics(), ...program.emit().diagnostics];
  if (problem) throw new Error(ts.formatDiagnostic(problem, ts.createCompilerHost({})));

  const filter = (path: string): boolean => path.endsWith(".sh") || statSync(path).isDirectory();
  for (const folder of folders) cpSync(join(root, folder), join(dist, folder), { recursive: true, filter });

  const types = declarationsOf(program, join(root, "components/index.ts"));
  writeFileSync(join(dist, "index.d.ts"), await format(types, { parser: "typescript", printWidth: 120 }));
}

void build(join(root, "dist"));
