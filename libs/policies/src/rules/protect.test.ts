import { expect, it } from 'vitest';
import { matcherOf, protectedRemovals, requireValidPatterns } from './protect';

it.each([
  ['aws_db_instance.*', 'aws_db_instance.main', true],
  ['aws_db_instance.*', 'module.db["eu"].module.rds.aws_db_instance.this[0]', true],
  ['aws_db_instance.*', 'aws_db_instance_role_association.a', false],
  ['aws_db_instance.*', 'my_aws_db_instance.a', false],
  ['aws_db_instance', 'aws_db_instance.main', true],
  ['aws_db_*', 'aws_db_subnet_group.a', true],
  ['aws_s3_bucket.logs', 'aws_s3_bucket.logs["a"]', true],
  ['aws_s3_bucket.logs', 'aws_s3_bucket.logs_old', false],
  ['aws_s3_bucket.logs["a"]', 'aws_s3_bucket.logs["b"]', false],
  ['module.db', 'module.db[0].aws_instance.a', true],
  ['module.db.*', 'module.db[0].aws_instance.a', true],
  ['module.db', 'module.dbx.aws_instance.a', false],
  ['module.*.aws_kms_key.*', 'module.a.module.b.aws_kms_key.k', true],
  ['module.db.aws_kms_key.k', 'module.db["eu.1"].aws_kms_key.k', true],
  ['*', 'a.b', true],
  ['a.b[*]', 'a.b', true],
  ['a.b["prod-*"]', 'a.b["prod-1"]', true],
  [`${'*a'.repeat(400)}b`, 'a'.repeat(1000), false],
])('%s against %s is %s', (pattern, address, expected) => {
  requireValidPatterns([pattern]);
  expect(matcherOf([pattern])(address)).toBe(expected);
});

it('holds a move only if it ends the protection', async () => {
  const removals = [
    { address: 'db.main', action: 'move', to: 'module.a.db.main' },
    { address: 'db.main', action: 'move', to: 'db.other' },
    { address: 'db.old', action: 'replace', to: 'db.main' },
    { address: 'db.main', action: 'shred' },
    { address: 'db.free', action: 'delete' },
  ];
  expect(await protectedRemovals(['db.main'], removals)).toEqual([
    'The plan moves db.main, which is protected, to db.other, which is not.',
    'The plan replaces db.old, which is protected.',
    'The plan may remove db.main, which is protected.',
  ]);
});

it.each(['a.b, c.d', '^a\\..*$', 'a..*', 'a.b?', 'resource.a.b', 'a.b[c]', ' '])(
  'refuses the pattern %s',
  (pattern) => {
    expect(() => requireValidPatterns(['a.b', pattern])).toThrow('spec.protect[1] can match no resource');
  },
);
