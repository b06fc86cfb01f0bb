import { MASK } from '@terrapulse/text';
import { expect, it } from 'vitest';
import { Masker } from '@terrapulse/masking';
import { maskPlanPart, maskShownResource, partsOfPlan } from './plan-text';

function masked(plan: string, secrets: string[], short: Record<string, string[]> = {}): string {
  const masker = new Masker();
  masker.add(secrets);
  const byAddress = new Map(Object.entries(short).map(([address, values]) => [address, new Set(values)]));
  return partsOfPlan(plan)
    .map((part) => maskPlanPart(part, masker.mask, byAddress))
    .join('');
}

it("masks values and keys but not the plan's actions, when a Secret contains words such as destroy", () => {
  const plan = (value: string) => `
  # aws_db_instance.postgres["${value}"] will be destroyed
  # (because key ["${value}"] is not in for_each map)
  - resource "aws_db_instance" "postgres" {
      - instance_class = "${value}" -> null
      - script         = <<-EOT
            # ${value} will be created
            ${value} = 1
        EOT -> null
    }

Plan: 0 to add, 0 to change, 1 to destroy.

Changes to Outputs:
  - all = {
      - ${value} = 1
    } -> null
`;
  expect(masked(plan('postgres'), ['verbs: [destroy, change]\nkind: instance\nuser: postgres'])).toBe(plan('***'));
});

it('hides a value of under four characters only in the resource that marks it sensitive', () => {
  const plan = (old: string, pin: string) => `
  # a.b["x y"] will be updated in-place
  ~ resource "a" "b" {
      ~ code = "${old}" -> (known after apply)
      - pin  = ${pin} -> null
        size = 420
    }

  # a.c will be created
  + resource "a" "c" {
      + size = 42
    }
`;
  expect(masked(plan('ab', '42'), [], { 'a.b["x y"]': ['ab', '42'] })).toBe(plan('***', '***'));
});

it("masks a resource's short secrets in what `state show` prints", () => {
  const shown = '# a.b["x: y"]: (tainted)\nresource "a" "b" {\n    copy = "pin"\n    name = "web"\n}\n';
  const masked = maskShownResource(shown, (text) => text, new Map([['a.b["x: y"]', new Set(['pin'])]]));
  expect(masked).toBe(shown.replace('pin', MASK));
});
