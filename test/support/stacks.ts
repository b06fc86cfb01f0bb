import { dirname } from 'node:path';
import { recordProvoked } from '@terrapulse/tools';
import { expect } from 'vitest';

export function stackManifest(name: string, spec: object, namespace?: string) {
  return { apiVersion: 'terrapulse.dev/v1alpha1', kind: 'Stack', metadata: { name, namespace }, spec };
}

export function autoStack(name: string, mainTf: string, spec: object = {}) {
  return stackManifest(name, { source: { inline: { 'main.tf': mainTf } }, approval: { mode: 'Auto' }, ...spec });
}

export const nameOf = (object: any): string => object.metadata.name;

export const conditionOf = (object: any, type = 'Ready') =>
  object?.status?.conditions?.find((c: any) => c.type === type);

/**
 * Returns the Stack if its Ready condition has this reason for the current spec, and throws otherwise. Use it in
 * `until`.
 */
export function withReason(stack: any, reason: string) {
  const ready = conditionOf(stack);
  expect(ready?.reason, ready?.message).toBe(reason);
  expect(stack.status.observedGeneration).toBe(stack.metadata.generation);
  recordProvoked(reason, stack.status.failure?.reason === reason ? stack.status.failure.hint : undefined);
  return stack;
}

export const TRIVIAL = 'resource "terraform_data" "a" {}';

/** Returns a module whose apply runs a shell command. */
export const running = (command: string) =>
  `resource "terraform_data" "a" {\n provisioner "local-exec" { command = ${JSON.stringify(command)} }\n}`;

/** Returns a shell command that waits until `path` exists. It also ends if the test has removed the file's folder. */
export function waitForFile(path: string): string {
  return `until [ -e ${path} ] || [ ! -d ${dirname(path)} ]; do sleep 0.1; done`;
}

/**
 * Returns a module whose apply creates the resource `first`, blocks in the resource `held` until the file `gate`
 * exists, and then creates the resource `last`. Each time that `held` starts, it appends a line to the file
 * `<gate>.starts`.
 */
export function gatedModule(gate: string): string {
  return `
    resource "terraform_data" "first" {}
    resource "terraform_data" "held" {
      depends_on = [terraform_data.first]
      provisioner "local-exec" { command = "echo start >> ${gate}.starts; ${waitForFile(gate)}; echo past the gate" }
    }
    resource "terraform_data" "last" { depends_on = [terraform_data.held] }`;
}

/**
 * Returns a module whose plan reads the file `gate`. The plan blocks while that file is a FIFO that nobody writes to.
 */
export function stuckPlanModule(gate: string): string {
  return `output "x" { value = file("${gate}") }`;
}

/** Returns the names of the state's resources that have an instance. */
/** Returns a module with this backend block, whose state must be encrypted with the variable `passphrase`. */
export function encryptedModule(backendBlock: string): string {
  return `variable "passphrase" {}
    terraform {
      ${backendBlock}
      encryption {
        key_provider "pbkdf2" "main" {
          passphrase = var.passphrase
          iterations = 200000
        }
        method "aes_gcm" "main" { keys = key_provider.pbkdf2.main }
        state {
          method   = method.aes_gcm.main
          enforced = true
        }
      }
    }
    ${TRIVIAL}`;
}

export const names = (state: any) => state.resources.filter((r: any) => r.instances.length > 0).map((r: any) => r.name);

export const secret = (name: string, stringData: object, namespace?: string) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name, namespace },
  stringData,
});

export const configMap = (name: string, data: object) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name },
  data,
});

export const list = (...items: object[]) => ({ kind: 'List', items });

/** A module whose output `v` is its variable `v`. */
export const ECHO = 'variable "v" { default = null }\noutput "v" { value = var.v }\n';

export function poolManifest(spec: object, name = 'default', namespace?: string) {
  return { apiVersion: 'terrapulse.dev/v1alpha1', kind: 'RunnerPool', metadata: { name, namespace }, spec };
}
