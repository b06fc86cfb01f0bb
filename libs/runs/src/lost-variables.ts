import { nameSome, type Basis, type VariableSource } from '@terrapulse/api';

/** Variables that one source gave at the last apply, and that now fall back to a default or to a weaker source. */
export interface LostVariables {
  origin: string;
  names: string[];
  /** The Stack still names that source, and its module may still declare them, so no edit of its own took them away. */
  unasked: boolean;
}

/** A variable that has moved to a new source is not lost, nor is one that the module no longer declares. Pure. */
export function lostVariables(before: Basis | undefined, now: Basis | undefined): LostVariables[] {
  if (!before || !now) return [];
  const [was, is] = [originsByName(before.variables), originsByName(now.variables)];
  const unset = now.unset && new Set(now.unset);
  const lost = new Map<string, string[]>();
  for (const [name, origins] of was) {
    const [origin = '', current = []] = [origins.at(-1), is.get(name)];
    const winner = current.at(-1);
    const fallsBack = winner === undefined ? (unset?.has(name) ?? true) : origins.includes(winner);
    if (fallsBack && !current.includes(origin)) lost.set(origin, [...(lost.get(origin) ?? []), name]);
  }
  return [...lost].map(([origin, names]) => ({
    origin,
    names,
    unasked: now.variables.some((source) => source.origin === origin && source.external),
  }));
}

export function describeLost({ origin, names }: LostVariables): string {
  const [what, it] = names.length === 1 ? ['Variable', 'it falls'] : ['Variables', 'they fall'];
  return `${what} ${nameSome(names)} came from ${origin} at the last apply, and no longer ${names.length === 1 ? 'does' : 'do'}, so ${it} back to a default.`;
}

/** The sources that give each variable, with the one that wins last. */
function originsByName(sources: VariableSource[]): Map<string, string[]> {
  const origins = new Map<string, string[]>();
  for (const { origin, names } of sources)
    for (const name of names) origins.set(name, [...(origins.get(name) ?? []), origin]);
  return origins;
}
