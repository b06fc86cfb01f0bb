// Turns a Stack's spec into the settings of its jobs. A job is one plan or one apply. The settings are fields of the
// Assign message, which the control plane sends to the agent in a runner.
//
// These settings are stored with a Run's inputs, so later edits of the Stack do not affect that Run. Add a new setting
// to `optionalSettingsOf` if a change to it must start a new plan, and otherwise to `jobSettingsOf`. If an edit must
// take effect even for a plan that is waiting for approval, add the setting to `settingsFromCurrentSpec` in
// libs/runs/src/jobs/build-job.ts instead.
import { conventionsOf, type HealthCheck, type PlanWebhook, type StackSpec } from '@terrapulse/api';
import { BackendMode, type Assign, type JobSettings } from '@terrapulse/protocol';
import { durationMs } from '@terrapulse/text';
import type { ResolvedBackend } from './backend';

const BACKEND_MODES = { Auto: BackendMode.UNSPECIFIED, Managed: BackendMode.MANAGED, Module: BackendMode.MODULE };

/**
 * Returns the settings that are stored with a Run's inputs.
 *
 * A Stack plans again when the hash of its inputs (its fingerprint) changes. The settings from `optionalSettingsOf` are
 * included in that hash automatically. A field that is set directly in this function is not. The path, the engine and
 * the backend are in the hash only because the `Inputs` class adds them itself.
 */
export function jobSettingsOf(spec: StackSpec, path: string, backend: ResolvedBackend): JobSettings {
  return {
    path,
    engineConstraint: spec.engine?.version,
    terragrunt: spec.engine?.terragrunt !== undefined,
    backend: toBackend(backend),
    ...optionalSettingsOf(spec),
  };
}

/**
 * Returns the settings that a Stack may leave unset. Each is included in the hash of the Stack's inputs (the
 * fingerprint) only if it differs from its protobuf default.
 */
function optionalSettingsOf(spec: StackSpec): JobSettings {
  return {
    targets: spec.targets,
    destroy: spec.destroy,
    terragruntConstraint: spec.engine?.terragrunt?.version,
    listUnits: spec.engine?.terragrunt?.listUnits,
    upgrade: spec.engine?.upgrade,
    preferTerraform: conventionsOf(spec).preferTerraform,
    keepJsonPlan: spec.keep?.jsonPlan,
    keepInventory: spec.keep?.inventory,
    webhooks: spec.planWebhooks?.map(toWebhook),
    healthChecks: spec.healthChecks?.map(toHealthCheck),
  };
}

/**
 * Returns the optional settings in the form that is hashed into the fingerprint, or undefined if the Stack uses none.
 * Unused settings are left out, so that adding a setting to Terrapulse does not change existing fingerprints.
 */
export function fingerprintedSettings(spec: StackSpec): Record<string, unknown> | undefined {
  const settings = {
    ...optionalSettingsOf(spec),
    // Hash webhooks and health checks in their spec form rather than their protobuf form, so that fingerprints from
    // release 0.1.0 stay valid. Leave out a webhook's `object` (extra JSON to send to the webhook). It may be a copy of
    // a manifest, and a user can approve a plan by editing that manifest. If that edit changed the fingerprint, the
    // approved plan would be discarded.
    webhooks: spec.planWebhooks?.map((webhook) => ({ ...webhook, object: undefined })),
    healthChecks: spec.healthChecks,
  };
  const used = Object.entries(settings).filter(([, value]) => !isDefault(value));
  return used.length > 0 ? Object.fromEntries(used) : undefined;
}

/** True for a value that protobuf treats as unset: undefined, false, 0, or an empty string, list or map. */
export function isDefault(value: unknown): boolean {
  return typeof value === 'object' && value !== null ? Object.keys(value).length === 0 : !value;
}

function toBackend({ backend, backendSecrets }: ResolvedBackend): JobSettings['backend'] {
  const { mode, config = {}, ...rest } = backend;
  return { ...rest, mode: BACKEND_MODES[mode], configJson: JSON.stringify(config), secrets: backendSecrets };
}

function toWebhook({ payload, object = {}, timeout, ...rest }: PlanWebhook): Partial<Assign['webhooks'][number]> {
  const objectJson = payload === 'Plan' ? '' : JSON.stringify(object);
  return { ...rest, objectJson, sendPlan: payload !== 'Object', timeoutMs: durationMs(timeout) };
}

function toHealthCheck({ timeout, ...rest }: HealthCheck): Partial<Assign['healthChecks'][number]> {
  return { ...rest, timeoutMs: durationMs(timeout) };
}
