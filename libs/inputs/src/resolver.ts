import { createHmac } from 'node:crypto';
import {
  canonicalJson,
  keyOf,
  parseOutputs,
  sha256,
  specForPlan,
  stateTargetOf,
  type Output,
  type Ref,
  type StackSpec,
  type StateTarget,
  type VariableSource,
} from '@terrapulse/api';
import { FailureError, type Failure } from '@terrapulse/failures';
import type { Limits, Store } from '@terrapulse/platform';
import { RunFiles, type JobInputs, type NewSnapshot } from '@terrapulse/storage';
import { formatBytes, MIB } from '@terrapulse/text';
import { SourceArchiver } from './archive/source-archiver';
import { credentialsInHcl } from './hcl/credentials';
import { HclParser } from './hcl/parser';
import { declarationsOf } from './module/declarations';
import { ModuleFiles } from './module/files';
import { findRootModule } from './module/root-module';
import { sourceVersionsOf } from './module/source-versions';
import type { ReferenceReader } from './references/reader';
import { resolveBackend } from './settings/backend';
import { resolveEnvironment } from './settings/environment';
import { fingerprintedSettings, isDefault, jobSettingsOf } from './settings/job-settings';
import { normalPath } from './source/paths';
import type { SourceVersion } from './source/version';
import { refuseApplyOnlyVariables } from './variables/apply-only';
import { resolveVariables } from './variables/var-files';
import { variableSourcesOf } from './variables/variable-sources';

export interface ResolverOptions {
  store: Store;
  limits: Limits;
  /**
   * The key with which secret inputs are hashed. The fingerprint (the hash of all inputs) is visible in status. If the
   * hash had no key, anyone who can read the status could test guesses at a secret against the fingerprint.
   */
  secretKey: Buffer;
}

export interface ResolverRequest {
  stack: Ref;
  spec: StackSpec;
  /**
   * The other Stacks that this Stack depends on. A Stack is listed only if it exists and this Stack may refer to it.
   */
  upstream: Ref[];
  /**
   * Set for a preview, which gets nothing that only an apply uses. `plannedOutputs` has the outputs that the pull
   * request changes, by the key of their Stack. They are used in place of the stored outputs.
   */
  preview?: { plannedOutputs: Map<string, Output[]> };
}

export interface ResolvedInputs {
  state: 'resolved';
  revision: string;
  /** The hash of the inputs. Two Runs with the same fingerprint plan from the same inputs. */
  fingerprint: string;
  target: StateTarget;
  /**
   * Where the Stack's variables get their values, from lowest to highest precedence. The same origin, such as one
   * Secret, may appear more than once.
   */
  variables?: VariableSource[];
  /**
   * The names of the root module's variables. Undefined if the control plane cannot determine them, for example because
   * only the runner downloads the module.
   */
  declared?: string[];
  /**
   * Resolves to the names of the root module's outputs, or to undefined if they cannot be determined. Terraform does
   * not store an output whose value is null. So if a user asks for an output that is not stored, these names are needed
   * to tell whether the output is null or its name is misspelt.
   */
  declaredOutputs?: () => Promise<Set<string> | undefined>;
  snapshot(): Promise<NewSnapshot>;
}

/**
 * The limit on the total size of the secret values to hide in logs. They are sent to the runner in one gRPC message,
 * which is limited to 4 MiB.
 */
const MAX_MASKED_BYTES = 3 * MIB;

/** Turns a Stack's spec and one version of its source into the inputs of a Run. */
export class InputResolver {
  private readonly options: ResolverOptions;
  readonly hcl = new HclParser();
  private readonly archiver: SourceArchiver;

  constructor(options: ResolverOptions) {
    this.options = options;
    this.archiver = new SourceArchiver(options.limits.packedSourceBytes);
  }

  async stop(): Promise<void> {
    this.archiver.stop();
    await this.hcl.stop();
  }

  /** Returns why this version cannot be packed for a Run, if an earlier attempt has shown that. */
  refusalOf(version: SourceVersion): Failure | undefined {
    return this.archiver.refusalOf(version);
  }

  /** Throws a FailureError if an input is missing or unusable. */
  async resolve(version: SourceVersion, request: ResolverRequest, reader: ReferenceReader): Promise<ResolvedInputs> {
    const { stack, upstream, preview } = request;
    const spec = specForPlan(request.spec);
    // `reader.masks` lists the secret values to hide in logs, and is sent to the runner. At this point it contains only
    // the credential for fetching the source. A runner must never get that credential, so clear the list.
    reader.masks.clear();
    const { module } = spec.source;
    const { name: engine, version: engineVersion, terragrunt } = spec.engine ?? {};
    const rootModule = module ? undefined : findRootModule(version, spec);
    const outputs = await this.outputsOf(terragrunt ? upstream : namedInVarsFrom(upstream, stack, spec), preview);
    for (const mask of [...outputs.values()].flat().flatMap((output) => output?.masks ?? [])) reader.mask(mask);
    const resolvedBackend = await resolveBackend(spec.backend, reader);
    const environment = await resolveEnvironment(spec, reader, spec.planAs ? 'spec.planAs' : 'spec');
    const { hcl } = this;
    for (const found of await credentialsInHcl([spec.backend.hcl, environment.cliConfig?.text], hcl))
      reader.mask(found);
    const files = new ModuleFiles(rootModule && version, spec, environment.files, hcl);
    const declarations = await declarationsOf(spec, rootModule, files);
    const declared = declarations.variables;
    const context = { stack, reader, rootModule };
    const resolved = await resolveVariables(spec, {
      ...context,
      hcl,
      outputs,
      version: rootModule && version,
      declared,
    });
    const variables = await variableSourcesOf(spec, {
      ...context,
      files,
      env: environment.env,
      resolved,
      declarations,
    });
    const forPlan = { given: { varFiles: resolved.varFiles, ...environment }, masks: withinLimit([...reader.masks]) };
    // The apply's environment is read last, so that its secrets are not among the plan's masks.
    const ofApply = spec.planAs && !preview ? await resolveEnvironment(request.spec, reader, 'spec') : undefined;
    if (ofApply) refuseApplyOnlyVariables(ofApply.env, variables, declared);
    const given = { ...forPlan.given, ...ofApply };
    const masks = withinLimit([...reader.masks]);

    const path = normalPath(spec.path ?? '.');
    const vars = spec.vars ?? {};
    const target = stateTargetOf(stack.name, spec);
    // The fingerprint is the hash of this object. Keep the field names and shapes as they were in release 0.1.0, and
    // leave a field undefined for a Stack that does not use it. Otherwise an upgrade would change the fingerprints, so
    // every Stack would plan again and the plans that await approval would be discarded.
    const planned = {
      path,
      engine,
      engineVersion,
      terragrunt: terragrunt && true,
      module,
      backend: resolvedBackend.backend,
      source: rootModule?.digest,
      vars,
      target,
      required: spec.backend.requireExistingState,
      // Hash the deletion policy, so that switching it to Destroy starts a Run. The Stack's resources can be destroyed
      // later only from saved inputs, and only a Run saves them.
      keeps: spec.deletionPolicy === 'Destroy',
      planOnly: spec.approval.mode === 'PlanOnly' || undefined,
      extras: fingerprintedSettings(spec),
      given: isEmpty(given) ? undefined : this.keyedHash(given),
      planAs: ofApply && this.keyedHash(forPlan.given),
      // Terragrunt reads the outputs of a Stack's dependencies by itself. Any of those outputs may be an input, so hash
      // them all.
      upstream: terragrunt && this.keyedHash([...outputs]),
    };
    const settings = jobSettingsOf(spec, path, resolvedBackend);
    const header = {
      engine,
      module,
      variables: JSON.stringify(vars, null, 2),
      masks,
      sourceDigest: rootModule?.digest,
    };
    return {
      state: 'resolved',
      revision: version.revision,
      fingerprint: sha256(canonicalJson(planned)),
      target,
      variables,
      declared: declared && [...declared].sort(),
      declaredOutputs: declarations.outputs,
      snapshot: async () => {
        const { archive, warnings } = await this.archiver.pack(version, stack.namespace);
        const withWarnings = (found: JobInputs): JobInputs | undefined => {
          const inputs = { ...found, warnings: [...(rootModule?.warnings ?? []), ...warnings] };
          return isEmpty(inputs) ? undefined : inputs;
        };
        const sourceVersions = rootModule && (await sourceVersionsOf(spec, rootModule, files));
        return {
          header: {
            ...header,
            settings: { ...settings, sourceVersions },
            inputs: withWarnings(given),
            forPlan: ofApply && { inputs: withWarnings(forPlan.given), masks: forPlan.masks },
          },
          source: archive,
        };
      },
    };
  }

  private async outputsOf(
    stacks: Ref[],
    preview: ResolverRequest['preview'],
  ): Promise<Map<string, Output[] | undefined>> {
    const files = new RunFiles(this.options.store);
    const documents = await Promise.all(stacks.map((stack) => files.getOutputs(stack)));
    return new Map(
      stacks.map((stack, index) => {
        const stored = documents[index] === undefined ? undefined : parseOutputs(documents[index]);
        const planned = preview?.plannedOutputs.get(keyOf(stack));
        return [keyOf(stack), planned ? withPlanned(stored ?? [], planned) : stored];
      }),
    );
  }

  private keyedHash(value: unknown): string {
    return createHmac('sha256', this.options.secretKey)
      .update(`inputs ${canonicalJson(value)}`)
      .digest('hex');
  }
}

/** Returns the outputs as they would be stored after an apply. The engine stores no output that is null. */
function withPlanned(stored: Output[], planned: Output[]): Output[] {
  const byName = new Map([...stored, ...planned].map((output) => [output.name, output]));
  return [...byName.values()].filter(({ json }) => json !== 'null');
}

function namedInVarsFrom(upstream: Ref[], { namespace }: Ref, { varsFrom = [] }: StackSpec): Ref[] {
  const named = varsFrom.flatMap(({ stackRef }) => (stackRef ? keyOf({ namespace, ...stackRef }) : []));
  return upstream.filter((other) => named.includes(keyOf(other)));
}

function isEmpty(inputs: Partial<JobInputs>): boolean {
  return Object.values(inputs).every(isDefault);
}

function withinLimit(masks: string[]): string[] {
  if (masks.reduce((total, mask) => total + Buffer.byteLength(mask), 0) <= MAX_MASKED_BYTES) return masks;
  throw new FailureError('LimitExceeded', {
    stage: 'inputs',
    message: `The Stack's secret inputs hold more than ${formatBytes(MAX_MASKED_BYTES)} of text.`,
    hint: 'Pick keys with `items`, or mount large Secrets through spec.runner.podTemplate.',
  });
}
