/** The last key before a state's contents. What precedes it says who printed it, such as "a.b: (local-exec):". */
const LINEAGE = /^(.*)"lineage": ?"[^"]*",\s*$/;
const FRAGMENT = /^(?:["{}[\]]|(?:-?\d[\d.e+-]*|true|false|null),?$)/;
const NOTICE = '[A state that was printed here is left out.]';

/** Takes out of a log a state that a provisioner or a hook prints over many lines. Others' lines may come in between. */
export class StateFilter {
  /** By the prefix of its lines, how many brackets of each state are open. */
  private readonly depths = new Map<string, number>();
  private hasSeenState = false;

  /** What to log in place of `line`, if anything. */
  filter(line: string): string | undefined {
    const opener = line.includes('"lineage"') ? LINEAGE.exec(line)?.[1]?.trimEnd() : undefined;
    if (opener !== undefined) {
      this.depths.set(opener, 1);
      this.hasSeenState = true;
      return `${opener} ${NOTICE}`.trimStart();
    }
    for (const [prefix, before] of this.depths) {
      const rest = line.startsWith(prefix) ? line.slice(prefix.length).trim() : '';
      if (!FRAGMENT.test(rest)) continue;
      const depth = before + Number(/[{[]$/.test(rest)) - Number(/^[}\]]/.test(rest));
      if (depth > 0) this.depths.set(prefix, depth);
      else this.depths.delete(prefix);
      return undefined;
    }
    return line;
  }

  /** For a line that has been taken out of its context, as in a failure's evidence. */
  mayBeState(line: string): boolean {
    return this.hasSeenState && FRAGMENT.test(line.trim());
  }
}
