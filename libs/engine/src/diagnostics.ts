export interface Diagnostic {
  severity: 'error' | 'warning';
  summary: string;
  detail: string;
  /** The resource that it is about. */
  address?: string;
  /** Relative to the source's root. */
  file?: string;
  line?: number;
  /** The offending line of the module. */
  code?: string;
}

export const VAR_FILE = 'stack.tfvars.json';

/** For the `index`th of the files that we write `varsFrom` to. */
export function varFileName(entry: number, index: number, form: 'json' | 'hcl'): string {
  return `from-${entry}-${index}.tfvars${form === 'json' ? '.json' : ''}`;
}

/** The field of the Stack that a file of ours holds. The file's name and lines mean nothing to its user. */
export function variablesLabel(path: string): string | undefined {
  const entry = /\/from-(\d+)-\d+\.tfvars(\.json)?$/.exec(path)?.[1];
  return entry !== undefined ? `spec.varsFrom[${entry}]` : path.endsWith(`/${VAR_FILE}`) ? 'spec.vars' : undefined;
}

/** "envs/prod/main.tf:12". */
function locationOf({ file, line }: Diagnostic): string | undefined {
  return file === undefined || /^spec\.vars(From\[\d+\])?$/.test(file) ? file : `${file}:${line ?? 1}`;
}

/** On one line, with the place first. */
export function describeDiagnostic(diagnostic: Diagnostic): string {
  const { address, summary, detail } = diagnostic;
  return [locationOf(diagnostic), address, summary, detail.replace(/\s+/g, ' ').trim()].filter(Boolean).join(': ');
}

/** For the log, much as the engine prints it for people. */
export function renderDiagnostic(diagnostic: Diagnostic): string {
  const { severity, summary, address, code, detail } = diagnostic;
  const location = locationOf(diagnostic);
  return [
    `${severity === 'error' ? 'Error' : 'Warning'}: ${summary}`,
    address && `  with ${address}`,
    location && `  on ${location}${code ? `: ${code.trim()}` : ''}`,
    detail.trim().replace(/^(?=.)/gm, '  '),
  ]
    .filter(Boolean)
    .join('\n');
}

/** Reads the errors out of output that is not JSON: `init` before Terraform 1.9, `show`, and start-up errors. */
export function errorsInText(text: string, locate: (filename: string) => string): Diagnostic[] {
  const [, ...blocks] = text.replace(/^[│╷╵] ?/gm, '').split(/^Error: /m);
  return blocks.map((block) => {
    const [summary = '', ...rest] = block.split('\n');
    const [, filename, line] = /^\s+on (.+?) line (\d+)/m.exec(block) ?? [];
    const detail = rest.filter((candidate) => !/^\s+(on .+ line \d+|\d+:)/.test(candidate)).join('\n');
    const place = filename === undefined ? {} : { file: locate(filename), line: Number(line) };
    return { severity: 'error', summary, detail: detail.trim(), ...place };
  });
}

/** Terragrunt's last word, which for a mistake in HCL is "file:line,columns: summary; detail". */
export function errorOfTerragrunt(message: string, sourceDir: string): Diagnostic {
  const text = message
    .replaceAll(`${sourceDir}/`, '')
    .replace(/(\d+ )?errors? occurred:\s+\* /g, '')
    .replace(/\s+/g, ' ')
    .trim();
  const [, file, line, summary, detail = ''] = /^(\S+):(\d+),[\d,-]+: ([^;]+); (.*)$/.exec(text) ?? [];
  if (summary === undefined) return { severity: 'error', summary: 'Terragrunt', detail: text };
  return { severity: 'error', summary, detail, file, line: Number(line) };
}
