import type { Basis, ModuleSpec } from '@terrapulse/api';
import type { JobSettings } from '@terrapulse/protocol';
import type { Content, Spool } from '../artifacts';
import type { JobInputs } from '../job-inputs';

/**
 * A snapshot is a frozen copy of a Run's inputs. Its header has all of those inputs except the source archive, and is
 * stored as JSON.
 */
export interface SnapshotHeader {
  /** The job's settings from the Stack's spec. They are sent to the agent, and this library does not interpret them. */
  settings: JobSettings;
  /**
   * The engine's name. If the spec names none, the Stack controller fills in the engine that the Stack used last. If
   * the Stack has never run an engine, the agent chooses.
   */
  engine?: string;
  /**
   * Set if the Stack names a module for the runner to download, instead of a source. The Stack controller may have
   * pinned the module's version.
   */
  module?: ModuleSpec;
  inputs?: JobInputs;
  /** `spec.vars` as the text of a .tfvars.json file. Its values override those of `inputs.varFiles`. */
  variables: string;
  /** The values that came from Secrets or from sensitive outputs, which logs and plans must not show. */
  masks: string[];
  /** Set if the Stack has `spec.planAs`. The plan then gets these in place of `inputs` and `masks`, which the apply gets. */
  forPlan?: Pick<SnapshotHeader, 'inputs' | 'masks'>;
  /** The hash of the source files that the Stack watches. */
  sourceDigest?: string;
  /** For a preview: what its plan is made from. Other Runs have this in their Stack's status. */
  basis?: Basis;
}

/** A snapshot that has not been stored yet. */
export interface NewSnapshot {
  header: SnapshotHeader;
  /**
   * The source as a gzipped tar. If it has a `close` method, the last code to use the snapshot must call that method.
   */
  source: Content & Partial<Spool>;
}

export interface Snapshot {
  header: SnapshotHeader;
  /** Opens the source archive. Resolves to undefined if the archive has been deleted. */
  openSource(): Promise<Content | undefined>;
}
