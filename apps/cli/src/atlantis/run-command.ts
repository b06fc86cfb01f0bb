import type { Flag } from './engine-flags';
import { wordsOf, type Variables } from './shell-words';

export type EngineName = 'terraform' | 'tofu';

/** One command of a `run` step. `harmless` means that it only prints, checks or tidies up what a Run does anyway. */
export type RunCommand = { terragrunt: boolean } & (
  | { kind: 'engine'; engine: EngineName | undefined; command: Flag['command']; args: string[] }
  | { kind: 'workspace'; name: string }
  | { kind: 'harmless' | 'unknown' }
);

/** Stands for the path of the saved plan, which Terrapulse chooses itself. */
export const PLAN_FILE = '$PLANFILE';

/** Removes the parts of a script that only mean something to Atlantis, and that would need a shell. */
export function withoutAtlantisIdioms(script: string): string {
  return (
    script
      // The server names each binary after its version, as in terraform1.9.8.
      .replace(
        /(?<=terraform|tofu|DISTRIBUTION\}?)\$(ATLANTIS_TERRAFORM_VERSION\b|\{ATLANTIS_TERRAFORM_VERSION\})/g,
        '',
      )
      // These are the arguments of a pull request's comment, and there are none unless someone adds them.
      .replace(/\$\((printf|echo) [^()]*\$COMMENT_ARGS[^()]*\)|\$COMMENT_ARGS\b/g, '')
      // A Run creates its workspace if that does not exist.
      .replace(/(?<=workspace select [^|;\n]*)\|\| *(terraform|tofu|terragrunt) workspace new [^&;\n]*/g, '')
      .replace(/ *> *"?\$\{?SHOWFILE\}?"?| +2>&1| +[12]?> *\/dev\/null/g, '')
  );
}

export function readRunCommand(text: string, variables: Variables): RunCommand {
  const [program = '', ...words] = wordsOf(text, variables) ?? [];
  const terragrunt = /^terragrunt\s/.test(text) && !/^terragrunt\s+(hcl|-+version)/.test(text);
  if (program === 'echo' || /^(set -[eux]+|set -[eux]*o pipefail|rm -rf \.terraform\/?)$/.test(text))
    return { terragrunt, kind: 'harmless' };
  const engine = (['terraform', 'tofu'] as const).find((name) => name === program);
  if (!engine && program !== 'terragrunt') return { terragrunt, kind: 'unknown' };

  // Terragrunt takes both `plan` and `run -- plan`, and its own flags may come first.
  const given = program === 'terragrunt' ? words.filter((word) => word !== 'run' && word !== '--') : words;
  const name = given.find((word) => !word.startsWith('-')) ?? 'version';
  const args = given.toSpliced(given.indexOf(name), 1);
  if (['show', 'version', 'validate'].includes(name)) return { terragrunt, kind: 'harmless' };
  if (name === 'init' || name === 'plan' || name === 'apply') {
    const own = name === 'apply' ? args.filter((arg) => arg !== PLAN_FILE) : args;
    return { terragrunt, kind: 'engine', engine, command: name, args: own };
  }
  const [action, workspace] = args.filter((arg) => !arg.startsWith('-'));
  if (name === 'workspace' && action === 'select' && workspace !== undefined)
    return { terragrunt, kind: 'workspace', name: workspace };
  return { terragrunt, kind: 'unknown' };
}
