import { expect, it } from 'vitest';
import { z } from 'zod';
import { problemsInPodFields } from './pod-fields';

it.each(['runner', 'planAs'])("checks spec.%s.podTemplate against the cluster's schema", async (field) => {
  const connection: any = { podSchemas: async () => ({ spec: z.strictObject({ hostname: z.string().optional() }) }) };
  const stack: any = { origin: 'app.yaml', spec: { [field]: { podTemplate: { spec: { hostnme: 'a' } } } } };
  expect(await problemsInPodFields(connection, { stacks: [stack], inputs: [] })).toEqual([
    expect.stringContaining(`app.yaml: spec.${field}.podTemplate.spec.hostnme`),
  ]);
});
