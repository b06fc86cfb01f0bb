export function policyManifest(name: string, spec: object, namespace?: string) {
  return { apiVersion: 'terrapulse.dev/v1alpha1', kind: 'Policy', metadata: { name, namespace }, spec };
}

export const inline = (rules: string) => ({ rego: { inline: { 'main.rego': `package main\n\n${rules}` } } });

/** Returns a rule that matches each `terraform_data` whose input starts with `word`, and quotes that input. */
export const onInput = (rule: string, word: string) => `${rule} contains message if {
  some resource in input.resource_changes
  startswith(resource.change.after.input, "${word}")
  message := sprintf("%s is %s", [resource.address, resource.change.after.input])
}
`;

export const withInput = (input: string) => `resource "terraform_data" "a" { input = "${input}" }`;
