import { stripVTControlCharacters } from 'node:util';
import { renderDiagnostic, variablesLabel, type Diagnostic } from './diagnostics';

export type EngineEvent =
  | { type: 'version'; version: string }
  | { type: 'diagnostic'; diagnostic: Diagnostic }
  | { type: 'planned'; address: string; action: string; importing: boolean }
  /** `id` is that of the object that is there already. */
  | { type: 'started'; address: string; action: string; id?: string }
  /** A provisioner has started. */
  | { type: 'provisioning'; address: string }
  | { type: 'finished'; address: string; action: string; succeeded: boolean; id?: string }
  /** An apply has succeeded, and its state is saved. */
  | { type: 'complete' }
  | { type: 'outputs'; changed: number }
  /** A line that a provisioner printed. `suppressed` if the engine hides it for a sensitive or ephemeral value. */
  | { type: 'provisioner'; address: string; suppressed: boolean }
  /** A line of Terragrunt's own log. */
  | { type: 'terragrunt'; level: string; message: string }
  /** A line that is not JSON. */
  | { type: 'text' }
  | { type: 'other' };

/** How an engine's line of JSON starts. A full disk cuts one off, and the next is then written onto its end. */
const ENGINE_JSON = '{"@';
/** Both keys open every state file, however it is quoted. */
const STATE_KEYS = [/"serial\\*": ?\d/, /"lineage\\*":/];
/** A provisioner's error quotes only the end of its output. */
const END_OF_STATE = /"(?:sensitive_attributes|check_results)\\*":/;
const CUT_LINE = '[A line that was cut off is left out, because it may hold state.]';
const STATE_LINE = '[A line that holds state is left out.]';

/** Whether it says how the engine is getting on, and is not only for the log. */
export function isNews({ type }: EngineEvent): boolean {
  return type !== 'text' && type !== 'other' && type !== 'provisioner' && type !== 'terragrunt';
}

/** One line of an engine's `-json` output, as far as we read it. */
interface Line {
  '@level'?: string;
  '@message': string;
  type?: string;
  tofu?: string;
  terraform?: string;
  diagnostic?: {
    severity: string;
    summary: string;
    detail?: string;
    address?: string;
    range?: { filename: string; start: { line: number } };
    snippet?: { code?: string };
  };
  change?: { resource: { addr: string }; action: string; importing?: object };
  hook?: { resource: { addr: string }; action?: string; id_value?: string };
  changes?: { operation?: string };
  outputs?: Record<string, { action?: string }>;
}

/** An engine's, Terragrunt's, or any other JSON. */
type AnyLine = Partial<Line> & { '@module'?: unknown; level?: unknown; msg?: unknown };

/** Returns what a line says, and how it reads in the log. `locate` makes a file's name relative to the source. */
export function parseLine(text: string, locate: (filename: string) => string): { event: EngineEvent; log: string } {
  const json = asJson(text);
  // A run in a `cloud` workspace is relayed as coloured prose, in spite of `-json`.
  if (typeof json?.['@message'] !== 'string') {
    // An engine that can save its state nowhere prints all of it, in a field that a whole line would not show.
    const isCut = json === null && (text.includes(ENGINE_JSON) || text.startsWith('{"'));
    const log = isCut ? CUT_LINE : withoutState(stripVTControlCharacters(text));
    return ofTerragrunt(json) ?? { event: { type: 'text' }, log };
  }
  // OpenTofu's init leaves its colour tags in some messages.
  const message = json['@message'].replace(/\[(reset|bold|red|green|yellow)\]/g, '');
  const event: EngineEvent = isTrace(json) ? { type: 'other' } : eventOf({ ...json, '@message': message }, locate);
  return {
    event,
    log: event.type === 'diagnostic' ? renderDiagnostic(event.diagnostic) : withoutState(message.trimEnd()),
  };
}

/** A provisioner, a hook, a trace or a backend's error can print a state too. */
function withoutState(text: string): string {
  if (!holdsState(text)) return text;
  const [beforeOutput = ''] = /^.*?\. Output: /s.exec(text) ?? [];
  return (holdsState(beforeOutput) ? '' : beforeOutput) + STATE_LINE;
}

function holdsState(text: string): boolean {
  return STATE_KEYS.every((key) => key.test(text)) || (END_OF_STATE.test(text) && text.includes('. Output: '));
}

/** With `TF_LOG=json` the engine's tracing and its providers' come in the same stream, with fields of any name and shape. */
function isTrace({ '@module': module, type }: AnyLine): boolean {
  return typeof module === 'string' ? !module.endsWith('.ui') : type === undefined;
}

function ofTerragrunt(json: AnyLine | null): { event: EngineEvent; log: string } | undefined {
  const { level, msg } = json ?? {};
  if (typeof level !== 'string' || typeof msg !== 'string') return undefined;
  // It says so of every module that has no provider.
  const log =
    msg.includes('Auto-Init is disabled') || msg.trim() === '' ? '' : `terragrunt: ${withoutState(msg.trim())}`;
  return { event: { type: 'terragrunt', level, message: withoutState(msg) }, log };
}

function asJson(text: string): AnyLine | null {
  try {
    return JSON.parse(text) as AnyLine | null;
  } catch {
    return null;
  }
}

function eventOf(line: Line, locate: (filename: string) => string): EngineEvent {
  const { type, diagnostic, change, hook, outputs } = line;
  if (type === 'version') return { type, version: line.tofu ?? line.terraform ?? '' };
  if (diagnostic) {
    const { address, range, snippet } = diagnostic;
    const summary = withoutState(diagnostic.summary);
    const detail = withoutState(diagnostic.detail ?? '').replace(
      /file "([^"]*)"/,
      (whole, file: string) => variablesLabel(file) ?? whole,
    );
    const severity = diagnostic.severity === 'error' ? 'error' : 'warning';
    // A snippet of a variables file quotes values, which may be sensitive.
    const code = range && /\.tfvars(\.json)?$/.test(range.filename) ? undefined : snippet?.code;
    const place = range && { file: locate(range.filename), line: range.start.line, code };
    return { type: 'diagnostic', diagnostic: { severity, summary, detail, address, ...place } };
  }
  if (type === 'planned_change' && change) {
    return {
      type: 'planned',
      address: change.resource.addr,
      action: change.action,
      importing: change.importing !== undefined,
    };
  }
  if (hook && /^(apply|refresh)_(start|complete|errored)$/.test(type ?? '')) {
    const resource = { address: hook.resource.addr, action: hook.action ?? 'refresh' };
    if (type?.endsWith('_start')) return { type: 'started', ...resource, id: hook.id_value };
    return { type: 'finished', ...resource, succeeded: type !== 'apply_errored', id: hook.id_value };
  }
  if (type === 'provision_start' && hook) return { type: 'provisioning', address: hook.resource.addr };
  if (type === 'provision_progress') {
    const suppressed = line['@message'].includes('(output suppressed due to ');
    return { type: 'provisioner', address: hook?.resource.addr ?? '', suppressed };
  }
  if (type === 'change_summary' && /^(apply|destroy)$/.test(line.changes?.operation ?? '')) return { type: 'complete' };
  if (type === 'outputs' && outputs) {
    return { type, changed: Object.values(outputs).filter(({ action }) => action && action !== 'noop').length };
  }
  // OpenTofu's init reports some errors as bare messages.
  if (type === undefined && line['@level'] === 'error' && !line['@message'].includes('encountered problems during')) {
    return {
      type: 'diagnostic',
      diagnostic: { severity: 'error', summary: line['@message'].replace(/\s+/g, ' ').trim(), detail: '' },
    };
  }
  return { type: 'other' };
}
