import { z } from 'zod';
import { cel } from '../schema/fields';

const NOT_A_FLAG = 'must be the address of a resource or module, such as aws_vpc.main';
const ARGUMENTS =
  'show takes one address, mv two, rm at least one, and import one address and an id; no other command takes an id';

// An address becomes an argument of the engine, which would take one that starts with a dash for a flag.
const address = z.string().min(1).max(1024).regex(/^[^-]/, NOT_A_FLAG);

/** The fewest and the most addresses that each command takes. */
const ADDRESS_COUNTS = { list: [0, 100], show: [1, 1], mv: [2, 2], rm: [1, 100], import: [1, 1] } as const;
const CEL_COUNTS = Object.entries(ADDRESS_COUNTS).map(
  ([name, [min, max]]) =>
    `(self.name == '${name}' && size(self.addresses) >= ${min} && size(self.addresses) <= ${max})`,
);

export const stateCommand = z
  .strictObject({
    name: z
      .enum(['list', 'show', 'mv', 'rm', 'import'])
      .describe('`list` and `show` read the state. `mv`, `rm` and `import` edit it, once a person has approved.'),
    addresses: z
      .array(address)
      .max(100)
      .describe("The addresses, in the order of the engine's command. For `mv`: the old address, then the new one."),
    id: z
      .string()
      .min(1)
      .max(2048)
      .optional()
      .describe('For `import`: the id to import by. Anyone who can read the Run can read it, so never give a secret.'),
  })
  .refine(({ name, addresses: { length }, id }) => {
    const [min, max] = ADDRESS_COUNTS[name];
    return length >= min && length <= max && (name === 'import') === (id !== undefined);
  }, ARGUMENTS)
  .meta(cel(`(${CEL_COUNTS.join(' || ')}) && (self.name == 'import') == has(self.id)`, ARGUMENTS));

/** One of the engine's commands on the state, which a Run carries out instead of a plan. */
export type StateCommand = z.infer<typeof stateCommand>;

/** A Run's spec, or the options in its status. */
type Options = { stateCommand?: StateCommand } | undefined;

/** Whether the Run only reads the state. Such a Run works beside its Stack's current Run, and records nothing. */
export function readsState(options: Options): boolean {
  return options?.stateCommand?.name === 'list' || options?.stateCommand?.name === 'show';
}

/** Whether the Run edits the state. Its plan is the edited state, and its apply writes that and touches no resource. */
export function editsState(options: Options): boolean {
  return options?.stateCommand !== undefined && !readsState(options);
}
